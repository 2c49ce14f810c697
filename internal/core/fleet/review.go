package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// Review acts on the latest observation and the plan made from it. It runs the
// timers, which expire on no other evidence, and ends or calls off drains.
func (f *Fleet) Review() {
	c := &f.cluster
	if !c.healthy() || f.replan || f.starting() || c.outdated() {
		return
	}
	f.dropUnwanted()
	if c.reviewedIn == c.read {
		return
	}
	c.reviewedIn = c.read
	f.reviewBudgets()
	f.deferMassReturn()
	for _, h := range f.hosts.all {
		if h.live() && (h.State != Returning || h.waitsForJobs()) {
			f.review(h)
		}
	}
}

// remindAt notes that an observation at a time may lead to what the last did not.
func (f *Fleet) remindAt(t time.Time) {
	if t.After(f.cluster.readAt) {
		f.reminder = Sooner(f.reminder, t)
	}
}

func (f *Fleet) review(h *host) {
	f.trackClaim(h)
	if h.verdict == goesIfSeenAgain {
		return
	}
	if h.State == Draining {
		f.reviewDrain(h)
	}
	if f.spared(h) {
		f.remindAt(h.KeepUntil)
		return
	}
	switch {
	case h.State == Returning:
		if h.waitsForJobs() && !h.reachable() {
			f.reviewAbnormal(h)
		}
	case h.unprepared() && h.State != Draining:
		f.remindAt(h.Hooks.ReturnAt)
		if !h.identity.IsInDoubt() && f.cluster.reached(h.Hooks.ReturnAt) {
			f.drain(h, Unprepared, "failed its pre-provisioning script")
		}
	case h.State == Booting:
		f.reviewBooting(h)
	case !h.reachable():
		f.reviewAbnormal(h)
	default:
		f.reviewReachable(h)
	}
}

// spared reports whether an administrator has stopped the host's timers.
func (f *Fleet) spared(h *host) bool { return f.control.ReturnsPaused || !f.passed(h.KeepUntil) }

// trackClaim notes since when the plans have said the same about a host.
func (f *Fleet) trackClaim(h *host) {
	claim := h.roomNumber.claim(f.claims)
	track := func(since *time.Time, so bool) {
		if !so {
			*since = time.Time{}
		} else if since.IsZero() {
			*since = f.now
		}
	}
	// While we have it closed, the scheduler has no chance to use it.
	track(&h.offeredSince, claim.Ready && h.State == Allocated && !h.Closure.ours())
	track(&h.oversizedSince, claim.Oversized)
	h.keptAlive = claim.Oversized && (h.keptAlive || claim.Fed)
	unneeded := (claim.Hosts == 0 || claim.Warm) && !claim.Surplus
	if unneeded && h.State == Allocated && !h.unprepared() && h.status() == scheduler.OK {
		f.recordLaunchSuccess(h) // it joined, and whatever it was bought for no longer waits
	}
}

func (f *Fleet) reviewDrain(h *host) {
	switch {
	case h.drainEndsBy(byWork) && (h.busy() || f.spared(h)):
		f.reopen(h) // a job has landed between our look and our closure
	case h.drainEndsBy(byContact) && h.reachable() && !h.Eviction.Requeued && !h.acting:
		f.reopen(h)
	case f.cluster.showsDrained(h) && !f.control.ReturnsPaused:
		f.move(h, Returning)
	}
}

func (f *Fleet) reviewBooting(h *host) {
	deadline := f.joinDeadline(h)
	f.remindAt(deadline)
	switch {
	case h.identity.IsInDoubt():
	case h.roomNumber.claim(f.claims).Surplus:
		f.giveUpGang(h)
	case f.cluster.reached(deadline):
		f.drain(h, TimedOut, fmt.Sprintf("did not join the cluster within provHostTimeOut (%s)", h.cloud.HostTimeout))
		h.changedIn = 0 // the observation in hand is proof enough
		f.readConsole(h)
		f.recordLaunchFailure(h, TimedOut)
	}
}

// joinDeadline is when a host will have had its chance to join, or zero while
// that cannot be told. One whose admission is late, as after a crash, could not
// have joined before it.
func (f *Fleet) joinDeadline(h *host) time.Time {
	admitting := h.acting && h.actRetry.failures == 0 && h.Membership.Stage == NotAdmitted
	if admitting || !h.cloud.healthy() {
		return time.Time{}
	}
	deadline := f.cluster.expiry(h.BootingAt, h.cloud.HostTimeout)
	if h.admittedAt.IsZero() {
		return deadline
	}
	return later(deadline, f.cluster.expiry(h.admittedAt, f.dispatchTime(h)/2))
}

func (f *Fleet) giveUpGang(h *host) {
	f.drain(h, Incomplete, "was bought for a job whose other hosts cannot be had")
	f.recordLaunchFailure(h, Incomplete)
}

// reviewAbnormal runs the limits on a host that the scheduler cannot reach, or
// no longer lists. The soft limit needs the scheduler's word that it is empty.
func (f *Fleet) reviewAbnormal(h *host) {
	if h.identity.IsInDoubt() || h.Eviction.ordered() {
		return
	}
	c, limits := &f.cluster, &f.cfg.Timing
	soft, hard := c.expiry(h.abnormalSince, limits.AbnormalSoft), c.expiry(h.abnormalSince, limits.AbnormalHard)
	f.remindAt(soft)
	f.remindAt(hard)
	linkDown := f.holds.onProvider(h.Provider, faults.ClassLink) != nil
	switch {
	case c.reached(hard) && h.cloud.healthy() && (!linkDown || !h.busy()):
		reason := fmt.Sprintf("has been unreachable for %s, the hard limit", limits.AbnormalHard)
		f.drain(h, Abnormal, reason)
		h.evict(f.now)
		f.reportHost(h, providers.Timeout, "HostAbnormal", reason+"; it is returned, and any job on it requeued")
	case !c.reached(soft):
	case h.entry != nil && !h.busy():
		f.drain(h, Abnormal, fmt.Sprintf("has been empty and unreachable for %s", limits.AbnormalSoft))
	case !h.abnormalReported && !linkDown:
		h.abnormalReported = true
		f.reportHost(h, providers.Timeout, "HostAbnormal",
			fmt.Sprintf("has been unreachable for %s; it may have jobs, so it is kept until the hard limit", limits.AbnormalSoft))
	}
}
