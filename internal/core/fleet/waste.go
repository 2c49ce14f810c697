package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// reviewReachable returns a sound host that is too old, idle, unused or too large.
func (f *Fleet) reviewReachable(h *host) {
	tooOld := f.cluster.expiry(h.Membership.JoinedAt, f.cfg.Timing.TTL)
	f.remindAt(tooOld)
	switch {
	case f.cluster.reached(tooOld):
		f.drain(h, TooOld, fmt.Sprintf("has been in the cluster for %s", f.cfg.Timing.TTL))
	case h.State == Draining:
	case h.busy():
		f.reviewBusy(h)
	default:
		f.reviewIdle(h)
	}
}

// dispatchTime is how long the scheduler may leave a host's room unused while
// a job seems to fit there.
func (f *Fleet) dispatchTime(h *host) time.Duration {
	return min(f.cfg.Timing.Dispatch, h.cloud.launchTimeout())
}

func (f *Fleet) idleTime(h *host) time.Duration {
	if v := f.templates.current(h.Provider, h.TemplateID); v != nil && v.Idling.Time != nil {
		return *v.Idling.Time
	}
	return f.cfg.Timing.Idle
}

func (f *Fleet) reviewIdle(h *host) {
	claim := h.roomNumber.claim(f.claims)
	unused := f.cluster.expiry(h.offeredSince, f.dispatchTime(h))
	f.remindAt(unused)
	switch {
	case f.cluster.reached(unused):
		reason := fmt.Sprintf("stood idle for %s while job %s, which seems to fit it, pended", f.dispatchTime(h), claim.Job)
		f.drain(h, Useless, reason)
		if !h.Worked {
			f.reportHost(h, providers.Timeout, "HostUnused", reason+"; compare what the template says with what the scheduler sees")
			f.recordLaunchFailure(h, Useless)
		}
	case claim.Hosts > 0:
	case claim.Surplus:
		f.giveUpGang(h)
	default:
		deadline := f.idleDeadline(h)
		f.remindAt(deadline)
		if f.cluster.reached(deadline) {
			f.drain(h, Idle, fmt.Sprintf("has been idle for %s", f.idleTime(h)))
		}
	}
}

// idleDeadline is when an idle host goes, or zero for never. Where a provider
// bills by the period, that is not before the end of what is paid for.
func (f *Fleet) idleDeadline(h *host) time.Time {
	c := &f.cluster
	deadline, period := c.expiry(h.IdleSince, f.idleTime(h)), h.cloud.BillingPeriod
	if period == 0 || !c.reached(deadline) {
		return deadline
	}
	left := period - c.readAt.Sub(h.LaunchedAt)%period
	margin := max(period/12, 3*c.interval(f.cfg.Timing.Update))
	return c.readAt.Add(left - margin)
}

func (f *Fleet) reviewBusy(h *host) {
	c := &f.cluster
	if h.keptAlive {
		oversized := c.expiry(h.oversizedSince, f.idleTime(h))
		f.remindAt(oversized)
		if c.reached(oversized) {
			f.drain(h, Oversized, "is far larger than the work that keeps it alive")
			return
		}
	}
	if h.declined || h.offeredSince.IsZero() {
		return
	}
	wait := f.dispatchTime(h)
	declined := c.expiry(h.offeredSince, wait)
	if pending := h.roomNumber.claim(f.claims).Since; !pending.IsZero() {
		declined = later(declined, c.expiry(pending, wait))
	}
	f.remindAt(declined)
	if c.reached(declined) {
		f.decline(h, wait)
	}
}

// decline stops counting room that the scheduler does not use, for a reason
// that we cannot see. It had the same chance on every host like this one.
func (f *Fleet) decline(h *host, wait time.Duration) {
	c := &f.cluster
	for _, other := range f.hosts.all {
		alike := other.template == h.template && other.Account == h.Account && other.busy()
		if other == h || (alike && c.reached(c.expiry(other.steadySince, wait))) {
			other.declined, other.offeredSince = true, time.Time{}
		}
	}
	f.replan = true
}
