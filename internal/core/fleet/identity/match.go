package identity

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// Match is one host's part of an observation.
type Match struct {
	// Entry is nil unless the state is Matched.
	Entry *scheduler.Host
	State State
}

// Strangers are an observation's entries that are no host's. The zero value has none.
type Strangers struct {
	// ids are the instance IDs among them, in lower case.
	ids map[string]bool
	// since has the reachable ones with no ID, by name, and since when each has been reachable.
	since map[string]time.Time
}

// Include reports whether one of them has an instance's ID.
func (s Strangers) Include(in providers.Instance) bool {
	return s.ids[strings.ToLower(in.ID)] || s.ids[strings.ToLower(cmp.Or(in.Ref, in.ID))]
}

// Match gives each of the index's hosts its entry: by instance ID where the
// scheduler gives one, and only otherwise by name or address. The matches are
// parallel to hosts. before are the strangers of the previous observation.
func (x *Index[H]) Match(hosts []H, entries []scheduler.Host, before Strangers, now time.Time) ([]Match, Strangers) {
	m := matcher[H]{Index: x, matches: make([]Match, len(hosts)), before: before}
	strangers := Strangers{ids: map[string]bool{}, since: map[string]time.Time{}}
	var withoutID, unmatched []*scheduler.Host
	for i := range entries {
		e := &entries[i]
		if e.InstanceID == "" {
			withoutID = append(withoutID, e)
		} else if h, known := x.WithID(e.InstanceID); known {
			m.pair(h, e)
		} else {
			strangers.ids[strings.ToLower(e.InstanceID)] = true
		}
	}
	for _, e := range withoutID {
		if h, found := m.byName(e); found {
			m.pair(h, e)
			continue
		}
		unmatched = append(unmatched, e)
		if e.Status != scheduler.Unavailable {
			strangers.since[e.Name] = cmp.Or(before.since[e.Name], now)
		}
	}
	m.markUnlisted(hosts, entries, unmatched)
	return m.matches, strangers
}

// matcher is the work on one observation.
type matcher[H Host] struct {
	*Index[H]
	matches []Match
	before  Strangers
}

func (m *matcher[H]) of(h H) *Match { return &m.matches[h.Place()] }

func (m *matcher[H]) free(h H) bool { return m.of(h).Entry == nil }

// pair gives a host an entry. Of two with one ID, as after a change of name,
// it keeps the one that has more to lose.
func (m *matcher[H]) pair(h H, e *scheduler.Host) {
	match := m.of(h)
	if old := match.Entry; old == nil || (!old.Busy() && (e.Busy() || old.Status == scheduler.Unavailable)) {
		*match = Match{e, Matched}
	}
}

// byName finds the host of an entry that has no instance ID.
func (m *matcher[H]) byName(e *scheduler.Host) (h H, found bool) {
	holder, held := m.joinedAs(e.Name)
	if held && !holder.Facts().Dead {
		return holder, true
	}
	candidates := m.candidates(e)
	switch {
	case held && (len(candidates) == 0 || couldHaveLeft(holder.Facts(), e)):
		return holder, true
	case len(candidates) == 0 && e.Status == scheduler.Unavailable:
		return m.deadOwner(e)
	case len(candidates) != 1 || !m.free(candidates[0]):
		return h, false
	}
	f := candidates[0].Facts()
	if f.Joined && f.HadEntry {
		return h, false // it is known by another name
	}
	if since, seen := m.before.since[e.Name]; seen && since.Before(f.LaunchedAt) && !f.Adopted {
		return h, false // the entry was there before the launch, so it is some other machine's
	}
	return candidates[0], true
}

// joinedAs finds the host that joined under exactly this name, a live one if there is one.
func (m *matcher[H]) joinedAs(name string) (holder H, found bool) {
	for _, h := range m.labelled(name) {
		if f := h.Facts(); f.Joined && !f.Removed && f.Name == name && m.free(h) {
			holder, found = h, true
			if !f.Dead {
				break
			}
		}
	}
	return holder, found
}

// couldHaveLeft reports whether an entry is still a dead host's, though a live
// one has the name. It is not once it takes jobs, or has any that the dead one
// did not leave.
func couldHaveLeft(dead Facts, e *scheduler.Host) bool {
	return e.Status != scheduler.OK && (!e.Busy() || dead.LeftJobs)
}

// deadOwner finds the dead host that has left an entry behind, having joined
// and ended between two observations.
func (m *matcher[H]) deadOwner(e *scheduler.Host) (owner H, found bool) {
	for _, h := range m.labelled(e.Name) {
		f := h.Facts()
		if f.Dead && !f.Removed && m.free(h) && m.Same(f.Name, e.Name) && (e.Address == "" || e.Address == f.Instance.Address) {
			return h, true
		}
	}
	return owner, false
}

// candidates are the live hosts that an entry could be: those with its name,
// narrowed by its address, or failing that those with its address.
func (m *matcher[H]) candidates(e *scheduler.Host) []H {
	named := slices.DeleteFunc(m.Called(e.Name), func(h H) bool { return h.Facts().Dead })
	if len(named) == 1 || e.Address == "" {
		return named
	}
	var addressed []H
	for _, h := range m.labelled(e.Address) {
		if f := h.Facts(); !f.Dead && f.Instance.Address == e.Address && (len(named) == 0 || slices.Contains(named, h)) {
			addressed = append(addressed, h)
		}
	}
	if len(addressed) == 0 {
		return named
	}
	return addressed
}
