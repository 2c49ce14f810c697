package lsf

import (
	"bufio"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
)

// queueRow is a line of bqueues, in slots. A limit that is not set is -1.
type queueRow struct {
	inactive                              bool
	limit, perUser, perProcessor, perHost float64
	jobs                                  int
}

func (c *cluster) queues(ctx context.Context) (queues map[string]queueRow, err error) {
	err = c.list(ctx, nil, into(&queues, readQueues), "bqueues", "-w")
	return queues, err
}

func readQueues(r *bufio.Reader) (map[string]queueRow, error) {
	queues := map[string]queueRow{}
	return queues, readTable(r, []string{"QUEUE_NAME", "STATUS", "MAX", "JL/U", "JL/P?", "JL/H?", "NJOBS"}, func(v []string) error {
		queues[v[0]] = queueRow{
			inactive: strings.Contains(v[1], "Inact"), jobs: int(limit(v[6])),
			limit: limit(v[2]), perUser: limit(v[3]), perProcessor: limit(v[4]), perHost: limit(v[5]),
		}
		return nil
	})
}

// readQueueHosts reads the HOSTS of bqueues -l. LSF has by then put today's hosts
// in the place of any pattern or exclusion.
func readQueueHosts(r *bufio.Reader) (map[string]lsfmodel.List, error) {
	hosts, queue := map[string]lsfmodel.List{}, ""
	return hosts, eachLine(r, func(line string) error {
		if name, heading := strings.CutPrefix(line, "QUEUE:"); heading {
			queue = strings.TrimSpace(name)
		} else if queue == "" {
			return unexpectedError{line}
		} else if list, found := strings.CutPrefix(line, "HOSTS:"); found && !strings.Contains(list, "all hosts used by") {
			hosts[queue] = lsfmodel.ParseList(list)
		}
		return nil
	})
}

// userRow is a line of busers, for a user, a group or "default". A limit that is not set is -1.
type userRow struct{ slots, perProcessor float64 }

func readUsers(r *bufio.Reader) (map[string]userRow, error) {
	users := map[string]userRow{}
	return users, readTable(r, []string{"USER/GROUP", "MAX", "JL/P?"}, func(v []string) error {
		users[strings.TrimSuffix(v[0], "/")] = userRow{limit(v[1]), limit(v[2])}
		return nil
	})
}

func limit(text string) float64 {
	if x, err := strconv.ParseFloat(text, 64); err == nil && x >= 0 && x < 1<<31 {
		return x
	}
	return -1
}

// throttle matches a line of bjobs -A such as "17  sim[1-100]%10  alice ...".
// The name may hold spaces, and the owner may follow it with none between.
var throttle = regexp.MustCompile(`^(\d+)\s.*\]%(\d+)`)

func readThrottles(r *bufio.Reader) (map[string]int, error) {
	throttles, headed := map[string]int{}, false
	return throttles, eachLine(r, func(line string) error {
		headed = headed || strings.Contains(line, "ARRAY_SPEC")
		if !headed {
			return unexpectedError{line}
		}
		if m := throttle.FindStringSubmatch(line); m != nil {
			throttles[m[1]] = int(limit(m[2]))
		}
		return nil
	})
}

// readJobGroups gives the limits of bjgroup, which it shows as "used/limit".
func readJobGroups(r *bufio.Reader) (map[string]int, error) {
	groups := map[string]int{}
	return groups, readTable(r, []string{"GROUP_NAME", "JLIMIT"}, func(v []string) error {
		if _, most, _ := strings.Cut(v[1], "/"); limit(most) >= 0 {
			groups[strings.TrimSuffix(v[0], "/")] = int(limit(most))
		}
		return nil
	})
}

// readGroups reads bmgroup or bugroup. Members go on over indented lines, and
// a group's administrators follow them in parentheses.
func readGroups(r *bufio.Reader) (map[string]lsfmodel.List, error) {
	groups, group, members := map[string]lsfmodel.List{}, "", 0
	return groups, eachLine(r, func(line string) error {
		text, _, _ := strings.Cut(line, "(")
		fields := strings.Fields(text)
		switch {
		case members == 0:
			members = max(slices.Index(fields, "HOSTS"), slices.Index(fields, "USERS"))
			if members < 1 || fields[0] != "GROUP_NAME" {
				return unexpectedError{line}
			}
			return nil
		case len(fields) == 0:
			return nil
		case line[0] != ' ' && line[0] != '\t':
			group, fields = fields[0], fields[min(members, len(fields)):]
		}
		if len(fields) > 1 && fields[0] == lsfmodel.All && (fields[1] == "users" || fields[1] == "hosts") {
			fields = fields[:1]
		}
		groups[group] = append(groups[group], lsfmodel.ParseList(strings.Join(fields, " "))...)
		return nil
	})
}

// counter is a limit that blimits shows to be in use.
type counter struct {
	// Limit has only the name and the consumers.
	lsfmodel.Limit
	resource   string
	used, most float64
}

// readCounters reads blimits. It skips a row with several names in one column, since
// its columns cannot be told apart, and sizes, whose unit is not shown.
func readCounters(r *bufio.Reader) (counters []counter, err error) {
	var columns []string
	err = eachLine(r, func(line string) error {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0 || strings.HasSuffix(strings.TrimSpace(line), "LIMITS:"):
		case fields[0] == "NAME":
			columns = fields
		case columns == nil:
			return unexpectedError{line}
		case len(fields) == len(columns):
			counters = append(counters, countersOf(columns, fields)...)
		}
		return nil
	})
	return counters, err
}

func countersOf(columns, fields []string) (counters []counter) {
	l := lsfmodel.Limit{Name: fields[0]}
	sides := map[string]*lsfmodel.Consumers{
		"USERS": &l.Users, "QUEUES": &l.Queues, "HOSTS": &l.Hosts, "PROJECTS": &l.Projects, "APPS": &l.Applications, "LIC_PROJECTS": &l.LicenceProjects,
	}
	for i, column := range columns {
		used, most, _ := strings.Cut(fields[i], "/")
		if side := sides[column]; side != nil {
			side.List = lsfmodel.ParseList(fields[i])
		} else if limit(used) >= 0 && limit(most) >= 0 && !slices.Contains(uncounted, column) {
			counters = append(counters, counter{l, strings.ToLower(column), limit(used), limit(most)})
		}
	}
	return counters
}

var uncounted = []string{"MEM", "TMP", "SWP"}

// readDynamic gives the resources for which lsinfo -l shows that an elim reports them.
func readDynamic(r *bufio.Reader) (map[string]bool, error) {
	dynamic, resource, column := map[string]bool{}, "", -1
	return dynamic, eachLine(r, func(line string) error {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 2 && fields[0] == "RESOURCE_NAME:":
			resource = strings.ToLower(fields[1])
		case resource == "":
			return unexpectedError{line}
		case len(fields) > 0 && fields[0] == "TYPE":
			column = slices.Index(fields, "DYNAMIC")
		case column >= 0 && column < len(fields):
			dynamic[resource], column = fields[column] == "Yes", -1
		}
		return nil
	})
}

func readGPUs(r *bufio.Reader) (map[string]int, error) {
	type row struct {
		Name string `json:"HOST_NAME"`
		GPUs string `json:"NGPUS"`
	}
	gpus := map[string]int{}
	return gpus, readRecords(r, "HOSTS", func(host *row, _ error) error {
		if n, ok := count(host.GPUs); ok {
			gpus[key(host.Name)] = n
		}
		return nil
	})
}
