package fleet

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// triesBeforeEviction is how often closing or requeueing may fail before a
// host that must go is terminated all the same.
const triesBeforeEviction = 3

// drain starts a host's return. A booting host has nothing to drain, and goes
// once an observation shows that it has not joined meanwhile.
func (f *Fleet) drain(h *host, cause Cause, reason string) {
	f.blameCause(h, cause, reason)
	switch h.State {
	case Booting:
		h.setCause(cause, reason)
		f.cluster.lookAgain(h)
		f.move(h, Returning)
	case Allocated:
		h.setCause(cause, reason)
		f.cluster.lookAgain(h)
		f.move(h, Draining)
	case Draining:
		if cause.outranks(h.Cause) {
			h.setCause(cause, reason)
			f.replan = true
		}
	case Launching, Returning, Done:
	}
}

// reopen calls off a drain.
func (f *Fleet) reopen(h *host) {
	h.setCause("", "")
	h.Eviction, h.Sealed = Eviction{}, false
	f.move(h, Allocated)
}

func (h *host) setCause(cause Cause, reason string) {
	h.edit()
	h.Cause, h.Reason = cause, reason
}

// evict has the host's jobs requeued at a time, after which it is returned.
func (h *host) evict(at time.Time) {
	if e := h.Eviction.by(at); e != h.Eviction {
		h.edit().Eviction = e
	}
}

// evicted reports whether a host that may be ended under its jobs is ready for it.
func (h *host) evicted(now time.Time) bool {
	if !h.Eviction.ordered() || (h.Eviction.OnSilence && !h.shut()) {
		return false
	}
	canRequeue := !h.identity.IsDisplaced() && !h.contested() && !h.actsKeepFailing()
	return h.Eviction.stage(now, canRequeue).over()
}

func (h *host) actsKeepFailing() bool { return h.actRetry.failures >= triesBeforeEviction }

// showsDrained reports whether the scheduler has shown that the host has no job
// and can get none. Nothing else allows a host that has joined to be
// terminated, short of an eviction.
func (c *cluster) showsDrained(h *host) bool {
	if h.entry == nil || h.entry.Busy() || !c.upToDateOn(h) {
		return false
	}
	switch h.Closure {
	case Closed:
		return h.entry.Status != scheduler.OK
	case ClosedByAnother:
		return true
	case NotClosed, Closing, Reopening:
	}
	return false
}
