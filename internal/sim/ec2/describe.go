package ec2

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sim"
)

const maxFilterValues = 200

type listing struct {
	Reservations []reservation `xml:"reservationSet>item"`
	Next         string        `xml:"nextToken,omitempty"`
}

func (s *Server) describeInstances(r request) (reply, *apiError) {
	match, err := matcher(r.items("Filter"))
	if err != nil {
		return nil, err
	}
	var out listing
	var machines []sim.Machine
	switch ids := r.list("InstanceId"); {
	case len(ids) == 0:
		machines, out.Next, err = s.page(r, match)
	case r.has("MaxResults"):
		err = invalid(codeBadCombination, "The parameter instancesSet cannot be used with the parameter maxResults")
	default:
		machines, err = s.find(ids)
		machines = slices.DeleteFunc(machines, func(m sim.Machine) bool { return !match(&m) })
	}
	if len(machines) > 0 {
		out.Reservations = []reservation{s.reservationOf(machines)}
	}
	return out, err
}

var instanceID = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

// find refuses all the IDs if one is unknown, as a young instance's may be.
func (s *Server) find(ids []string) ([]sim.Machine, *apiError) {
	var machines []sim.Machine
	var unknown []string
	for _, id := range ids {
		switch m, ok := s.cloud.Find(id); {
		case ok:
			machines = append(machines, m)
		case instanceID.MatchString(id):
			unknown = append(unknown, id)
		default:
			return nil, invalid("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		}
	}
	if len(unknown) > 0 {
		return nil, invalid("InvalidInstanceID.NotFound", "The instance IDs '%s' do not exist", strings.Join(unknown, ", "))
	}
	return machines, nil
}

// matcher takes the machines that have one of the values of every filter.
func matcher(filters []form) (func(*sim.Machine) bool, *apiError) {
	var tests []func(*sim.Machine) bool
	var count int
	for _, f := range filters {
		field := fieldOf(f.get("Name"))
		if field == nil {
			return nil, invalid(codeBadValue, "The filter '%s' is invalid", f.get("Name"))
		}
		values := f.list("Value")
		count += len(values)
		if count > maxFilterValues {
			return nil, invalid("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		pattern := wildcards(values)
		tests = append(tests, func(m *sim.Machine) bool {
			value, ok := field(m)
			return ok && pattern.MatchString(value)
		})
	}
	return func(m *sim.Machine) bool {
		return !slices.ContainsFunc(tests, func(test func(*sim.Machine) bool) bool { return !test(m) })
	}, nil
}

func fieldOf(filter string) func(*sim.Machine) (string, bool) {
	if key, ok := strings.CutPrefix(filter, "tag:"); ok {
		return func(m *sim.Machine) (string, bool) {
			value, ok := m.Tags[key]
			return value, ok
		}
	}
	return map[string]func(*sim.Machine) (string, bool){
		"instance-id":         func(m *sim.Machine) (string, bool) { return m.ID, true },
		"client-token":        func(m *sim.Machine) (string, bool) { return m.Token, true },
		"instance-state-name": func(m *sim.Machine) (string, bool) { return states[m.State].Name, true },
	}[filter]
}

// wildcards matches any of a filter's values, in which * and ? are special.
func wildcards(values []string) *regexp.Regexp {
	unquote := strings.NewReplacer(`\*`, ".*", `\?`, ".?")
	patterns := make([]string, len(values))
	for i, value := range values {
		patterns[i] = unquote.Replace(regexp.QuoteMeta(strings.ToValidUTF8(value, "\uFFFD")))
	}
	return regexp.MustCompile(`^(?s:` + strings.Join(patterns, "|") + `)$`)
}
