package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// Review acts on the latest observation and the plan made from it. It runs the
// timers, which expire on no other evidence, and ends or calls off drains.
func (f *Fleet) Review() {
	if !f.cluster.healthy || f.stale || f.starting || f.cluster.outdated() {
		return
	}
	f.dropUnwanted()
	if !f.cluster.unreviewed {
		return
	}
	f.cluster.unreviewed = false
	f.reviewBudgets()
	f.reprieve()
	for _, h := range f.hosts {
		if h.live() && (h.State != Returning || h.waitsForJobs()) {
			f.review(h)
		}
	}
}

func (f *Fleet) review(h *host) {
	f.trackClaim(h)
	if h.reprieved {
		return
	}
	if h.State == Draining {
		f.reviewDrain(h)
	}
	if f.spared(h) {
		return
	}
	switch {
	case h.State == Returning:
		if h.waitsForJobs() && !h.reachable() {
			f.reviewAbnormal(h)
		}
	case h.unprepared() && h.State != Draining:
		if !h.doubted && f.reached(h.ReturnAt) {
			f.drain(h, Unprepared, "failed its pre-provisioning script")
		}
	case h.State == Booting:
		f.reviewBooting(h)
	case !h.reachable():
		f.reviewAbnormal(h)
	case f.lasted(h.JoinedAt, f.cfg.Timing.TTL):
		f.drain(h, TooOld, fmt.Sprintf("has been in the cluster for %s", f.cfg.Timing.TTL))
	case h.State == Draining:
	case h.busy():
		f.reviewBusy(h)
	default:
		f.reviewIdle(h)
	}
}

// spared reports whether an administrator has stopped the host's timers.
func (f *Fleet) spared(h *host) bool {
	if f.now.Before(h.KeepUntil) {
		f.remind(h.KeepUntil)
		return true
	}
	return f.control.ReturnsPaused
}

// trackClaim notes since when the plans have said the same about a host.
func (f *Fleet) trackClaim(h *host) {
	claim := f.claim(h.stocked)
	since := func(t *time.Time, holds bool) {
		if !holds {
			*t = time.Time{}
		} else if t.IsZero() {
			*t = f.now
		}
	}
	// While we have it closed, the scheduler has no chance to use it.
	since(&h.offeredSince, claim.Ready && h.State == Allocated && !h.Closure)
	since(&h.oversizedSince, claim.Oversized)
	h.fed = claim.Oversized && (h.fed || claim.Fed)
	if h.State == Allocated && (claim.Hosts == 0 || claim.Warm) && !claim.Surplus && !h.unprepared() && h.reachable() && h.entry.Status == scheduler.OK {
		f.acquit(h) // it joined, and whatever it was bought for no longer waits
	}
}

// dispatchTime is how long the scheduler may leave a host's room unused while
// a job seems to fit there.
func (f *Fleet) dispatchTime(h *host) time.Duration {
	return min(f.cfg.Timing.Dispatch, h.cloud.patience())
}

func (f *Fleet) reviewBooting(h *host) {
	switch {
	case h.doubted:
	case f.claim(h.stocked).Surplus:
		f.giveUpGang(h)
	case f.overdue(h):
		f.drain(h, TimedOut, fmt.Sprintf("did not join the cluster within provHostTimeOut (%s)", h.cloud.HostTimeout))
		h.changedIn = 0 // the observation in hand is proof enough
		f.startAutopsy(h)
		f.convict(h, "their hosts never joined")
	}
}

// overdue reports whether a host has had its chance to join. One whose
// admission is late, as after a crash, could not have joined before it.
func (f *Fleet) overdue(h *host) bool {
	admitting := h.act.inFlight && h.act.failures == 0 && !h.Admitted
	return h.cloud.healthy && f.lasted(h.BootingAt, h.cloud.HostTimeout) &&
		!admitting && (h.admittedAt.IsZero() || f.lasted(h.admittedAt, f.dispatchTime(h)/2))
}

func (f *Fleet) giveUpGang(h *host) {
	f.drain(h, Incomplete, "was bought for a job whose other hosts cannot be had")
	why := "they gave only some of the hosts that a job needs"
	if h.launch != nil && h.launch.CutShort != "" {
		why += ", for " + h.launch.CutShort
	}
	f.convict(h, why)
}

func (f *Fleet) reviewIdle(h *host) {
	claim := f.claim(h.stocked)
	switch {
	case f.lasted(h.offeredSince, f.dispatchTime(h)):
		reason := fmt.Sprintf("stood idle for %s while job %s, which seems to fit it, pended", f.dispatchTime(h), claim.Job)
		f.drain(h, Useless, reason)
		if !h.Worked {
			f.reportHost(h, providers.Timeout, "HostUnused", reason+"; compare what the template says with what the scheduler sees")
			f.convict(h, "their hosts joined, and the scheduler started no job on them")
		}
	case claim.Hosts > 0:
	case claim.Surplus:
		f.giveUpGang(h)
	case f.lasted(h.IdleSince, f.idleTime(h)) && !f.paidFor(h):
		f.drain(h, Idle, fmt.Sprintf("has been idle for %s", f.idleTime(h)))
	}
}

func (f *Fleet) idleTime(h *host) time.Duration {
	if v := f.templates.current[templateKey{h.Provider, h.TemplateID}]; v != nil && v.Idling.Time != nil {
		return *v.Idling.Time
	}
	return f.cfg.Timing.Idle
}

// paidFor reports whether a host's billing period has long enough to run that
// returning it now would save nothing.
func (f *Fleet) paidFor(h *host) bool {
	period := h.cloud.BillingPeriod
	if period == 0 {
		return false
	}
	left := period - f.cluster.readAt.Sub(h.LaunchedAt)%period
	margin := max(period/12, 3*f.observationInterval())
	return !f.reached(f.cluster.readAt.Add(left - margin))
}

func (f *Fleet) reviewBusy(h *host) {
	claim := f.claim(h.stocked)
	wait := f.dispatchTime(h)
	if h.fed && f.lasted(h.oversizedSince, f.idleTime(h)) {
		f.drain(h, Oversized, "is far larger than the work that keeps it alive")
	} else if !h.declined && f.lasted(h.offeredSince, wait) && (claim.Since.IsZero() || f.lasted(claim.Since, wait)) {
		f.decline(h, wait)
	}
}

// decline stops counting room that the scheduler does not use, for a reason
// that we cannot see. It had the same chance on every host like this one.
func (f *Fleet) decline(h *host, wait time.Duration) {
	for _, o := range f.hosts {
		if o == h || (o.template == h.template && o.Account == h.Account && o.busy() && f.lasted(o.steadySince, wait)) {
			o.declined, o.offeredSince = true, time.Time{}
		}
	}
	f.stale = true
}

// reviewAbnormal runs the limits on a host that the scheduler cannot reach, or
// no longer lists. The soft limit needs the scheduler's word that it is empty.
func (f *Fleet) reviewAbnormal(h *host) {
	t := f.cfg.Timing
	linkDown := f.holdOn(h.cloud, ClassLink) != nil
	switch {
	case h.doubted || !h.EvictAt.IsZero():
	case f.lasted(h.abnormalSince, t.AbnormalHard) && h.cloud.healthy && (!linkDown || !h.busy()):
		reason := fmt.Sprintf("has been unreachable for %s, the hard limit", t.AbnormalHard)
		f.drain(h, Abnormal, reason)
		f.evict(h, f.now)
		f.reportHost(h, providers.Timeout, "HostAbnormal", reason+"; it is returned, and any job on it requeued")
	case !f.lasted(h.abnormalSince, t.AbnormalSoft):
	case h.entry != nil && !h.busy():
		f.drain(h, Abnormal, fmt.Sprintf("has been empty and unreachable for %s", t.AbnormalSoft))
	case !h.warned && !linkDown:
		h.warned = true
		f.reportHost(h, providers.Timeout, "HostAbnormal",
			fmt.Sprintf("has been unreachable for %s; it may have jobs, so it is kept until the hard limit", t.AbnormalSoft))
	}
}

func (f *Fleet) reviewDrain(h *host) {
	switch {
	case h.Cause.yields() && (h.busy() || f.spared(h)):
		f.reopen(h) // a job has landed between our look and our closure
	case h.Cause == Abnormal && h.reachable() && !h.Requeued && !h.act.inFlight:
		f.reopen(h)
	case f.drained(h) && !f.control.ReturnsPaused:
		f.setState(h, Returning)
	}
}
