package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
)

// A link that is down is tried with one host for each request delay, if any job
// would use one. To find that out, one plan for each observation is made as if
// the link were up. Of its orders only the trial host is bought. That host is
// no room until it has joined, so no job waits for it.

// holdsForPlan lists the holds that the next plan must respect, and notes the providers that it puts on trial.
func (f *Fleet) holdsForPlan() []Hold {
	f.onTrial = nil
	holds := f.holds.list()
	if f.trialPlannedIn == f.cluster.read {
		return holds
	}
	return slices.DeleteFunc(holds, func(h Hold) bool {
		due := h.Class == faults.ClassLink && f.passed(h.TrialAt)
		if due {
			f.onTrial = append(f.onTrial, h.Provider)
		}
		return due
	})
}

// buyTrials takes, from a plan that had providers on trial, one host of each.
func (f *Fleet) buyTrials(orders []Order) {
	f.trialPlannedIn = f.cluster.read
	var trials []Order
	for _, provider := range f.onTrial {
		if i := slices.IndexFunc(orders, func(o Order) bool { return f.templates.all[o.Template].Provider == provider }); i >= 0 {
			trial := orders[i]
			trial.Hosts, trial.Min, trial.OneZone = 1, 1, false
			trials = append(trials, trial)
		}
	}
	if f.asksPolicyScript() {
		trials = f.permits.spendOnTrials(trials, f.templates.all)
	}
	for _, o := range trials {
		f.buy(o)
		hold := *f.holds.onProvider(f.templates.all[o.Template].Provider, faults.ClassLink)
		hold.TrialAt = f.now.Add(f.holds.delay)
		f.holds.put(hold)
	}
}
