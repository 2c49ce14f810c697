package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/identity"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// A cloud gives a dead host's address, and so its name, to the next instance.
// This file keeps what is done to one host by name from striking the other.

// contested reports whether the jobs of a host's entry could be those of
// another host that has its name.
func (h *host) contested() bool {
	return h.reachable() && (h.identity == identity.Inferred || h.dead() || h.terminated()) &&
		slices.ContainsFunc(h.namesakes(), func(other *host) bool { return !other.dead() && !h.keepsOut(other) })
}

// keepsOut reports whether a namesake can have got no job on a host's entry: that has
// the host's own ID, we have closed it, and the namesake has not been let in. Grid Engine
// lets in no namesake while the entry has jobs, so each would wait for the other.
func (h *host) keepsOut(namesake *host) bool {
	return h.identity == identity.Matched && h.Closure == Closed && h.status() == scheduler.Closed &&
		namesake.Membership == Membership{}
}

// leaveEntryToNamesake counts a done host as removed, with no call, where its
// name is not or may soon not be its own. It reports whether it has. A live
// host of that name could join and get a job at any moment, and a removal by
// name would then strike it. That host takes over our closure, to undo it.
func (h *host) leaveEntryToNamesake() bool {
	if h.identity == identity.Matched {
		return false
	}
	left := h.entry == nil && (h.identity.IsDisplaced() || h.Name == "")
	for _, other := range h.namesakes() {
		if !other.live() {
			continue
		}
		if other.identity != identity.Matched {
			left = true
			if h.Closure.ours() && !other.Closure.ours() {
				other.setClosure(Closing.aimedAt(other.State))
			}
		}
		left = left || h.entry == nil
	}
	if left {
		h.edit().Membership.Stage = Removed
	}
	return left
}

// waitsForNamesake keeps the admission of a host and the removal of an earlier
// one with its name from crossing. Where both are due, the removal goes first.
func (h *host) waitsForNamesake(verb scheduler.Verb) bool {
	if verb != scheduler.Admit && verb != scheduler.Remove {
		return false
	}
	return slices.ContainsFunc(h.namesakes(), func(other *host) bool {
		removalDue := other.State == Done && !other.actsKeepFailing() && !other.contested()
		return other.acting || (verb == scheduler.Admit && removalDue)
	})
}

// nameRemoved follows a remove call that worked.
func (h *host) nameRemoved() {
	h.entry, h.identity = nil, identity.Absent
	if h.State == Done { // else the cloud has listed it again meanwhile
		h.edit().Membership.Stage = Removed
	}
	for _, other := range h.namesakes() {
		if m := other.Membership.afterNameRemoved(); other.State == Booting && m != other.Membership {
			other.edit().Membership = m
		}
	}
}

// requeueAgain follows a host's end. Whatever the scheduler still shows under
// its ID must run again, and under its name too if no live host has that.
func (h *host) requeueAgain() {
	all := append(h.namesakes(), h)
	lastOfName := !slices.ContainsFunc(all, (*host).live)
	for _, other := range all {
		if other.Eviction.Requeued && (lastOfName || (other == h && h.identity == identity.Matched)) {
			other.edit().Eviction.Requeued = false
		}
	}
}

func (h *host) hasDeadNamesake() bool { return slices.ContainsFunc(h.namesakes(), (*host).dead) }
