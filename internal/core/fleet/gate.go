package fleet

import "github.com/ebroker-project/ebroker/internal/scheduler"

// A host takes no job until its pre-provisioning hook has passed. Where hosts need
// our admission, it is enough to put that off. One that joins by itself is closed
// as soon as it is listed, and its boot script covers the time until then.

// heldBack reports whether a host that is to stay must be closed for now.
func (f *Fleet) heldBack(h *host) bool {
	if h.State.leaving() || f.id.Unscheduled {
		return false
	}
	return f.hookFor(h) == Before || h.unprepared() || (h.waitsAs(scheduler.Unavailable) && !h.Worked)
}

// gated says that its boot script was told to wait for us, as far as is still known.
func (h *host) gated() bool {
	if h.launch != nil {
		return h.launch.Gated
	}
	return h.cloud.Hooks.Before != ""
}

// waitsAs reports whether its boot script may be why it has a status.
func (h *host) waitsAs(status scheduler.Status) bool {
	return h.status() == status && h.entry.Waiting && h.gated()
}

// followGate aims a host's closure at what its hook allows. Another's closure serves as well as ours.
func (f *Fleet) followGate(h *host) {
	switch held := f.heldBack(h); {
	case held && h.closable() && (h.Closure == NotClosed || h.Closure == Reopening):
		h.setClosure(Closing)
	case !held && h.State == Allocated:
		h.setClosure(h.Closure.aimedAt(Allocated))
	}
}

// closable leaves out an entry that may be no more than what an earlier host of the name has left.
func (h *host) closable() bool { return h.reachable() || h.waitsAs(scheduler.Unavailable) }
