package acct

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unique"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// joinLag is the longest, in seconds, that a host works before the daemon sees it joined.
const joinLag = 30

// Host is one of those that ran a job. All but the name is empty for a host
// that was not borrowed.
type Host struct {
	// Name is empty where a record has an ID that fits none of its hosts.
	Name, InstanceID string
	Consumer
}

// Consumer is who an instance was bought from, and for.
type Consumer struct{ Provider, TemplateID, Account string }

// Roster says which instance had which name when. It keeps only that of a
// ledger, in one small record for each instance and name.
type Roster struct {
	byID map[string]*tenure
	// byLabel goes by the first label of a name, and is sorted as it is needed.
	byLabel map[string]*tenures
}

// tenure is an instance's hold on a name, in whole seconds as records have them.
type tenure struct {
	id, name string
	consumer unique.Handle[Consumer]
	from, to int64
	// joined is the end of time for a host that was never seen in the cluster.
	joined int64
	// reach is the latest end of this tenure and those sorted before it.
	reach int64
}

type tenures struct {
	list   []*tenure
	sorted bool
}

// NewRoster returns an empty roster.
func NewRoster() *Roster {
	return &Roster{byID: map[string]*tenure{}, byLabel: map[string]*tenures{}}
}

// Add takes in a stint. They may come in any order.
func (r *Roster) Add(s ledger.Stint) {
	name, id := strings.ToLower(s.Name), strings.ToLower(s.InstanceID)
	consumer := unique.Make(Consumer{s.Provider, s.TemplateID, s.Account})
	holders := r.byLabel[label(name)]
	if holders == nil {
		holders = new(tenures)
		r.byLabel[label(name)] = holders
	}
	t := r.byID[id]
	if t == nil || t.name != name || t.consumer != consumer {
		t = &tenure{id: s.InstanceID, name: name, consumer: consumer, from: math.MaxInt64, joined: math.MaxInt64}
		r.byID[id], holders.list = t, append(holders.list, t)
	}
	t.from, t.to, holders.sorted = min(t.from, s.From.Unix()), max(t.to, s.To.Unix()), false
	if !s.JoinedAt.IsZero() {
		t.joined = s.JoinedAt.Unix()
	}
}

// label is a name without its domain. An address is all label.
func label(name string) string {
	if first, _, dotted := strings.Cut(name, "."); dotted && !isDigits(first) {
		return first
	}
	return name
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// sameHost allows for a domain, or the end of one, that only one name has.
func sameHost(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || (strings.HasPrefix(b, a) && b[len(a)] == '.')
}

// holder finds the instance that had a name at a time, or gives nil.
func (r *Roster) holder(name string, at int64) (found *tenure) {
	name = strings.ToLower(name)
	holders := r.byLabel[label(name)]
	if holders == nil || name == "" {
		return nil
	}
	for _, t := range slices.Backward(holders.begunBy(at)) {
		if t.reach < at {
			break
		}
		if t.to >= at && sameHost(t.name, name) && (found == nil || t.likelier(found, at)) {
			found = t
		}
	}
	return found
}

// likelier settles an overlap, as when a name is given out again before its
// last holder is seen gone. It belongs to whichever had joined last.
func (t *tenure) likelier(other *tenure, at int64) bool {
	if max(t.joined, other.joined) <= at+joinLag {
		return t.joined > other.joined
	}
	return t.joined < other.joined
}

func (ts *tenures) begunBy(at int64) []*tenure {
	if !ts.sorted {
		slices.SortStableFunc(ts.list, func(a, b *tenure) int { return cmp.Compare(a.from, b.from) })
		var reach int64
		for _, t := range ts.list {
			reach = max(reach, t.to)
			t.reach = reach
		}
		ts.sorted = true
	}
	n, _ := slices.BinarySearchFunc(ts.list, at+1, func(t *tenure, at int64) int { return cmp.Compare(t.from, at) })
	return ts.list[:n]
}

// Hosts says what is known of the hosts that ran a job. An ID in its record
// wins; otherwise a name goes to the instance that had it when the job started.
func (r *Roster) Hosts(j *Job) []Host {
	hosts := make([]Host, len(j.Hosts))
	for i, name := range j.Hosts {
		hosts[i].Name = name
		if t := r.holder(name, j.Start.Unix()); t != nil {
			hosts[i].InstanceID, hosts[i].Consumer = t.id, t.consumer.Value()
		}
	}
	ids := j.instanceIDs()
	for place, id := range ids {
		if id == "" {
			continue
		}
		own, t := Host{InstanceID: id}, r.byID[strings.ToLower(id)]
		if t != nil {
			own.Consumer = t.consumer.Value()
		}
		if len(ids) != len(j.Hosts) {
			place = slices.IndexFunc(j.Hosts, func(name string) bool { return t != nil && sameHost(t.name, strings.ToLower(name)) })
		}
		if place < 0 {
			hosts = append(hosts, own)
		} else {
			own.Name = j.Hosts[place]
			hosts[place] = own
		}
	}
	return hosts
}

// instanceIDs are those among the closing pairs. IBM does not document their
// key or their form, so any likely ones are taken.
func (j *Job) instanceIDs() (ids []string) {
	for _, p := range j.Pairs {
		if !isIDKey(p.Key) {
			continue
		}
		// As a copy is annotated: a place for each host, empty if it has no ID.
		if places := strings.Split(p.Value, ","); len(places) == len(j.Hosts) && slices.Contains(places, "") {
			return places
		}
		ids = append(ids, strings.FieldsFunc(p.Value, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })...)
	}
	return distinct(ids)
}

func isIDKey(key string) bool {
	key = strings.TrimRight(key, "sS")
	for _, ending := range []string{"instanceid", "instance_id"} {
		if strings.EqualFold(key[max(len(key)-len(ending), 0):], ending) {
			return true
		}
	}
	return false
}
