package identity

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// markUnlisted finds, among the hosts with no entry, those that are displaced
// or in doubt. unmatched are the entries that have neither an ID nor a host.
func (m *matcher[H]) markUnlisted(hosts []H, entries []scheduler.Host, unmatched []*scheduler.Host) {
	busyStranger := slices.ContainsFunc(unmatched, (*scheduler.Host).Busy)
	unlisted := 0
	for i, h := range hosts {
		if m.matches[i].Entry != nil {
			continue
		}
		if f := h.Facts(); !f.Removed {
			unlisted++
			// A busy entry with no ID could be any host whose address is not known yet.
			if busyStranger && f.Instance.Address == "" && f.Instance.State == providers.Running {
				m.doubt(h)
			}
		}
	}
	if unlisted == 0 {
		return
	}
	for i := range entries {
		m.displace(entries[i].Name)
	}
	for _, e := range unmatched {
		m.doubtCandidates(e)
	}
	for i, h := range hosts {
		// An entry that was given to one host by name may really be a newer host's, which has the same address.
		e := m.matches[i].Entry
		if e != nil && e.InstanceID == "" && (e.Busy() || e.Status == scheduler.OK) && len(m.labelled(h.Facts().Instance.Address)) > 1 {
			for _, other := range m.candidates(e) {
				m.doubt(other)
			}
		}
	}
}

func (m *matcher[H]) doubt(h H) { m.of(h).State = m.of(h).State.doubted() }

// displace marks the hosts with no entry that have a listed name.
func (m *matcher[H]) displace(name string) {
	for _, h := range m.labelled(name) {
		if m.free(h) && m.Same(h.Facts().Name, name) {
			m.of(h).State = m.of(h).State.displaced()
		}
	}
}

// doubtCandidates protects the hosts that an unmatched entry could be. An idle
// entry counts only if it takes jobs, and some of those hosts are being
// terminated: once they are gone it will be matched, and can then be closed.
func (m *matcher[H]) doubtCandidates(e *scheduler.Host) {
	candidates := m.candidates(e)
	terminated := func(h H) bool { return h.Facts().Terminated }
	willBeMatched := e.Status == scheduler.OK && slices.ContainsFunc(candidates, terminated)
	for _, h := range candidates {
		if e.Busy() || (willBeMatched && !terminated(h)) {
			m.doubt(h)
		}
	}
}
