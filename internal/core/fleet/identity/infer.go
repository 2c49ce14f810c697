package identity

import (
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// byName finds the host of an entry that has no instance ID to be believed.
func (m *matcher[H]) byName(e *scheduler.Host) (h H, found bool) {
	holder, held := m.joinedAs(e)
	if held && !holder.Facts().Dead {
		return holder, true
	}
	candidates := m.candidates(e)
	switch {
	case held && (len(candidates) == 0 || couldHaveLeft(holder.Facts(), e)):
		return holder, true
	case len(candidates) == 0 && e.Status == scheduler.Unavailable:
		return m.deadOwner(e)
	case len(candidates) != 1 || !m.free(candidates[0]) || !m.plausible(e, candidates[0].Facts()):
		return h, false
	}
	return candidates[0], true
}

// plausible reports whether nothing speaks against an entry being the only host that it fits.
func (m *matcher[H]) plausible(e *scheduler.Host, f Facts) bool {
	since, seenBefore := m.before.since[e.Name]
	switch {
	case f.Joined && f.HadEntry && !m.Same(f.Name, e.Name):
		return false // the host is known by another name
	case seenBefore && since.Before(f.LaunchedAt) && !f.Adopted:
		return false // the entry was there before the launch
	case e.InstanceID != "" && e.Status == scheduler.Unavailable && !f.hasID(e.InstanceID):
		return false // some earlier instance may have left it
	case e.Address != "" && f.Instance.Address != "" && e.Address != f.Instance.Address:
		return m.isCalled(f, e.Name) // the first label alone does not outweigh an address
	}
	return true
}

// joinedAs finds the host that joined under exactly an entry's name, a live one
// if there is one. A dead one counts only if the entry's ID is as it gave it.
func (m *matcher[H]) joinedAs(e *scheduler.Host) (holder H, found bool) {
	for _, h := range m.labelled(e.Name) {
		f := h.Facts()
		if !f.Joined || f.Removed || f.Name != e.Name || !m.free(h) {
			continue
		}
		if !f.Dead {
			return h, true
		}
		if f.gave(e.InstanceID) {
			holder, found = h, true
		}
	}
	return holder, found
}

// gave reports whether an entry of the host's could have this ID, or none.
func (f *Facts) gave(id string) bool {
	return id == "" || f.hasID(id) || strings.EqualFold(id, f.WrongID)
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
		if f.Dead && !f.Removed && m.free(h) && f.gave(e.InstanceID) && m.Same(f.Name, e.Name) && (e.Address == "" || e.Address == f.Instance.Address) {
			return h, true
		}
	}
	return owner, false
}

// candidates are the live hosts that an entry is most likely to be. Those with
// its address come before those with only its name, and those with its whole
// name before those with only its first label.
func (m *matcher[H]) candidates(e *scheduler.Host) []H {
	all := m.possible(e)
	if len(all) <= 1 {
		return all
	}
	narrow := func(keep func(Facts) bool) {
		if kept := slices.DeleteFunc(slices.Clone(all), func(h H) bool { return !keep(h.Facts()) }); len(kept) > 0 {
			all = kept
		}
	}
	narrow(func(f Facts) bool { return e.Address != "" && f.Instance.Address == e.Address })
	narrow(func(f Facts) bool { return m.isCalled(f, e.Name) })
	return all
}

// possible are the live hosts that have an entry's address, or the first label
// of its name, whatever the domain.
func (m *matcher[H]) possible(e *scheduler.Host) (hosts []H) {
	for _, key := range []string{e.Name, e.Address} {
		for _, h := range m.labelled(key) {
			if !h.Facts().Dead && !slices.Contains(hosts, h) {
				hosts = append(hosts, h)
			}
		}
	}
	return hosts
}
