package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/templates"
)

// A hold that is due is tried with one host, if any job would use one. To find
// that out, plans are made as if it were lifted. An order that then needs its
// pools is cut down to the trial host, and the other jobs are planned again.
//
// A cloud soon says whether it still refuses a launch. So after a refusal they
// wait for that answer, up to the dispatch time, and are not sent elsewhere.

// lifted reports whether plans are made as if a hold on launches were not there.
func (f *Fleet) lifted(h *Hold) bool {
	stage := h.Stage(f.now)
	return !h.OnJobs() && (stage == Due || (stage == OnTrial && !f.passed(h.Until)))
}

// cutToTrials replaces each order for the pools of a lifted hold by the trial
// that is due, and by what can be had of the order's other pools.
func (f *Fleet) cutToTrials(orders []Order) (cut []Order) {
	lifted := f.holds.matching(f.lifted)
	if len(lifted) == 0 {
		return orders
	}
	slices.SortStableFunc(lifted, func(a, b *Hold) int { return a.breadth() - b.breadth() })
	for _, o := range orders {
		t := f.templates.all[o.Template]
		over := slices.DeleteFunc(slices.Clone(lifted), func(h *Hold) bool {
			return !slices.ContainsFunc(o.Pools, func(p templates.Pool) bool { return h.Covers(t, p) })
		})
		if trial, found := trialOf(o, t, over, cut); found {
			cut = append(cut, trial)
			continue
		}
		o.Pools = withoutCovered(o.Pools, t, over)
		if len(o.Pools) > 0 {
			cut = append(cut, o)
		}
	}
	return cut
}

// trialOf cuts an order down to one host for the narrowest hold that has no trial yet.
func trialOf(o Order, t *templates.Template, holds []*Hold, earlier []Order) (trial Order, found bool) {
	var due, taken []*Hold
	for _, h := range holds {
		if h.Trial != "" || slices.ContainsFunc(earlier, func(e Order) bool { return slices.Contains(e.trialOf, h) }) {
			taken = append(taken, h)
		} else {
			due = append(due, h)
		}
	}
	for _, h := range due {
		pools := slices.DeleteFunc(withoutCovered(o.Pools, t, taken), func(p templates.Pool) bool { return !h.Covers(t, p) })
		if len(pools) == 0 {
			continue
		}
		if !h.needsJob() { // a host can only get a job together with the job's other hosts
			o.Min, o.OneZone = 1, false
		}
		hosts := max(o.Min, 1)
		if h.SameJob && o.Mixed {
			hosts = min(o.Hosts, 2) // the scheduler gives the first to that job again, so another shows the pool's worth
		}
		o.Hosts, o.Pools = hosts, pools
		// A wider hold of the same class is left due, for the siblings that have not failed.
		o.trialOf = slices.DeleteFunc(due, func(other *Hold) bool {
			return other != h && (other.Class == h.Class || len(withoutCovered(pools, t, []*Hold{other})) > 0)
		})
		return o, true
	}
	return o, false
}

func withoutCovered(pools []templates.Pool, t *templates.Template, holds []*Hold) []templates.Pool {
	return slices.DeleteFunc(slices.Clone(pools), func(p templates.Pool) bool {
		return slices.ContainsFunc(holds, func(h *Hold) bool { return h.Covers(t, p) })
	})
}

// breadth orders holds from the narrowest.
func (h *Hold) breadth() int {
	switch {
	case h.TemplateID == "":
		return 2
	case h.Pool == templates.Pool{}:
		return 1
	}
	return 0
}

func (f *Fleet) beginTrial(h *Hold, l *launch) {
	f.holds.edit(h)
	switch {
	case h.Class == faults.ClassLink:
		h.Until = f.now.Add(f.holds.delay) // its host is no room until it has joined, so no job waits for it
	case h.ForRefusal():
		h.Trial, h.Until = l.Token, f.now.Add(f.cfg.Timing.Dispatch)
	default:
		h.Trial = l.Token
	}
}

// endTrials makes a hold due again if its trial has ended with no verdict.
func (f *Fleet) endTrials() {
	for _, hold := range f.holds.matching(func(h *Hold) bool { return h.Trial != "" }) {
		l := f.launches.byToken[hold.Trial]
		underWay := func(h *host) bool {
			if hold.Class == faults.ClassReturn {
				return h.live()
			}
			return !h.Failed && !h.State.leaving()
		}
		if l == nil || ((l.Phase == Settled || l.Abandoned) && !slices.ContainsFunc(l.hosts, underWay)) {
			f.holds.edit(hold)
			hold.Trial, hold.Until = "", f.now
			if l != nil && len(l.hosts) > 0 && (hold.needsJob() || hold.Class == faults.ClassUnreachable) {
				f.holds.fail(*hold, f.now, f.holds.delay) // its host has gone without a job, or without a word
			}
		}
	}
}

// onTrial reports whether a launch is some hold's trial.
func (t *holdTable) onTrial(token string) bool {
	for _, h := range t.all {
		if h.Trial == token && token != "" {
			return true
		}
	}
	return false
}
