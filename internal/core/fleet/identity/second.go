package identity

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// One instance can have two entries: the one that its admission made and the
// one that it joined under, or an old name and a new. The empty one must not
// speak for the other.

// weighSeconds sets each entry that has no host against the empty entries of the
// hosts that it could be. It returns those that are still without a host.
// someUnlisted says that an entry with one host's ID may well be another.
func (m *matcher[H]) weighSeconds(entries []*scheduler.Host, someUnlisted bool) (unmatched []*scheduler.Host) {
	for _, e := range entries {
		var hosts []H
		if !inert(e) {
			hosts = m.possible(e)
			// By its ID alone, an unreachable entry may as well be a dead machine's that had a copy.
			h, known := m.WithID(e.InstanceID)
			if known && len(hosts) == 0 && !someUnlisted && !h.Facts().Dead && e.Status != scheduler.Unavailable {
				hosts = append(hosts, h)
			}
			hosts = slices.DeleteFunc(hosts, func(h H) bool { return m.ruledOut(e, h.Facts()) })
		}
		if len(hosts) == 1 && !m.free(hosts[0]) && givesWay(m.of(hosts[0]).Entry, e, hosts[0].Facts()) {
			*m.of(hosts[0]) = Match{Entry: e, Spare: m.of(hosts[0]).Entry, State: Inferred}
			continue
		}
		for _, h := range hosts {
			own := m.of(h).Entry
			if own != nil && !own.Busy() && (e.Busy() || e.Status == scheduler.OK) {
				*m.of(h) = Match{Rival: e, State: InDoubt}
			}
		}
		unmatched = append(unmatched, e)
	}
	return unmatched
}

// givesWay reports whether a host's entry is less likely to be the host than
// another: it is inert, or it is unreachable under a foreign name while the other answers under the instance's own.
func givesWay(own, other *scheduler.Host, f Facts) bool {
	fits := func(e *scheduler.Host) bool {
		return label(e.Name) == label(f.Instance.Name) || (e.Address != "" && e.Address == f.Instance.Address)
	}
	return inert(own) || (own.Status == scheduler.Unavailable && !fits(own) && other.Status != scheduler.Unavailable && fits(other))
}

// ruledOut reports whether an entry is another machine's, though it resembles a host that has one already.
func (m *matcher[H]) ruledOut(e *scheduler.Host, f Facts) bool {
	since, seenBefore := m.before.since[e.Name]
	switch {
	case f.hasID(e.InstanceID):
		return false
	case seenBefore && since.Before(f.LaunchedAt) && !f.Adopted:
		return true // the entry was there before the launch
	case e.InstanceID != "" && e.Status == scheduler.Unavailable:
		return true // some earlier instance has left it
	}
	return e.Address != "" && f.Instance.Address != "" && e.Address != f.Instance.Address
}

// someUnlisted reports whether a live host has no entry.
func (m *matcher[H]) someUnlisted(hosts []H) bool {
	return slices.ContainsFunc(hosts, func(h H) bool { return m.free(h) && !h.Facts().Dead })
}
