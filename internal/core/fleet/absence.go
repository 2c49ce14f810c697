package fleet

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/identity"
	"github.com/ebroker-project/ebroker/providers"
)

// absencesToGo is how many snapshots in a row must lack an instance before it
// is believed gone.
const absencesToGo = 2

// countAbsences weighs what a snapshot did not list. Absence alone ends only a
// host that we have terminated. For any other the cloud must have denied it,
// and the scheduler must have lost it too.
func (f *Fleet) countAbsences(c *cloud, s providers.Snapshot) {
	denied := make(map[*host]bool, len(s.Missing))
	for _, id := range s.Missing {
		if h := c.hosts[id]; h != nil {
			denied[h] = true
		}
	}
	// A cloud that denies all our hosts may be answering for another account.
	accountKnown := s.CloudAccount != "" && s.CloudAccount == c.CloudAccount
	allDenied := !accountKnown && len(denied) == c.expected && (c.expected > 1 || !c.account.proven)
	for h := range denied {
		c.account.suspect = c.account.suspect || (allDenied && f.schedulerHas(h))
	}
	if c.account.suspect {
		f.Report(c.Name, &providers.Error{Class: providers.Transient, Code: "InstancesUnknown", Message: "the cloud knows none of our instances, " +
			"yet the scheduler has not lost them, so none is launched or forgotten; check that the credentials are for the right account"})
		return
	}
	for _, h := range f.hosts.all {
		if h.cloud != c || h.listedIn == c.read || !h.live() || h.maybeInvisible(f.now) || !s.Reached(h.Instance.Zone) {
			continue
		}
		ended := h.terminated() && c.read > h.acceptedIn
		if !ended && !denied[h] {
			continue
		}
		h.activate()
		h.absences++
		if h.absences == 1 {
			h.absentSince = f.now
		}
		switch {
		case !ended && f.schedulerHas(h):
			f.reportDenial(h)
		case h.absences >= absencesToGo || (f.id.Unscheduled && ended):
			f.markGone(h, nil, "has gone from the cloud")
		}
	}
}

// schedulerHas reports whether a host may still be working, for all that the scheduler has said.
func (f *Fleet) schedulerHas(h *host) bool {
	switch {
	case f.id.Unscheduled || h.dead() || !h.joined():
		return false
	case !f.cluster.healthy():
		return true
	case h.identity != identity.Matched && slices.ContainsFunc(h.namesakes(), h.isSucceededBy):
		return false // what answers under its name is the newer host
	}
	return h.reachable() || h.rival != nil
}

// isSucceededBy reports whether the cloud now lists another instance at the host's address.
func (h *host) isSucceededBy(other *host) bool {
	return other.cloud == h.cloud && other.listedIn == h.cloud.read && !other.dead() && other.Instance.Address == h.Instance.Address
}

// reportDenial waits until a scheduler would have noticed a host that is really gone.
func (f *Fleet) reportDenial(h *host) {
	const schedulerLag = 10 * time.Minute
	if h.reachable() && f.cluster.healthy() && f.now.Sub(h.absentSince) >= schedulerLag {
		f.Report(h.Provider, &providers.Error{
			Class: providers.Transient, Code: "InstanceUnknown", InstanceID: h.Instance.ID,
			Message: "the cloud denies the instance of host " + h.label() + ", which the scheduler still reaches; it is kept",
		})
	}
}
