package providertest

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var launchScenarios = []scenario{
	{"life cycle", lifeCycle},
	{"boot script", bootScript},
	{"concurrent launches", concurrentLaunches},
	{"one zone", oneZone},
	{"partial launch", partialLaunch},
	{"below the minimum", belowMinimum},
	{"death while starting", deathWhileStarting},
	{"lost reply, repeated", lostReplyRepeated},
	{"lost reply, found by its tag", lostReplyFound},
	{"repeat from another process", repeatFromAnotherProcess},
	{"repeat after an instance has ended", repeatAfterEnd},
	{"late visibility", lateVisibility},
	{"proof launches nothing", proof},
}

func lifeCycle(w *world) {
	began := time.Now()
	l := w.request(w.OnDemand, 3)
	w.send(l)
	if early := inState(w.snapshot(l).Instances, providers.Running); len(early) > 0 {
		w.Errorf("instances %q are said to run while they are starting", ids(early))
	}
	w.await(l)
	w.wantCreated(3)
	w.wantIDs("the running instances", ids(inState(l.Made, providers.Running)), w.running())
	if len(l.errors) > 0 {
		w.Errorf("a launch that got everything gave errors: %v", l.errors)
	}
	for _, i := range l.Made {
		m := w.machine(i.ID)
		if i.Name == "" || i.Address != m.Address || i.Status == "" || i.Ownership != l.Ownership {
			w.Errorf("instance is %+v, want a name, a status, address %s and ownership %+v", i, m.Address, l.Ownership)
		}
		if !slices.ContainsFunc(l.Pools, func(p templates.Pool) bool { return p.Covers(i.Pool) }) {
			w.Errorf("instance %s is of pool %q, want one of %q", i.ID, i.Pool, l.Pools)
		}
		if i.LaunchedAt.Before(began) || i.LaunchedAt.After(m.ChangedAt) {
			w.Errorf("instance %s is said to have been launched at %s, want about %s", i.ID, i.LaunchedAt, m.LaunchedAt)
		}
		if i.Ailing != "" || !i.ReclaimAt.IsZero() {
			w.Errorf("healthy instance %s is ailing (%q) or under notice (%s)", i.ID, i.Ailing, i.ReclaimAt)
		}
	}

	w.terminate(l.Made)
	w.wantIDs("the instances said to run after their return", ids(inState(w.snapshot().Instances, providers.Running)), nil)
	w.pause()
	s := w.snapshot()
	for _, i := range l.Made {
		w.wantGone(s, i.ID)
	}
}

func bootScript(w *world) {
	l := w.request(w.OnDemand, 1)
	l.Template.BootScript = "#!/bin/sh\n" + providers.Placeholder + "\necho \"<démarré & 100%>\"\n"
	l.Template.UserData = []templates.Pair{{Key: "note", Value: "it's $HOME; a+b=c"}}
	if got := w.machine(w.fulfil(l)[0].ID).UserData; !strings.Contains(got, l.BootScript()) {
		w.Errorf("the machine's user data is %q, want it to hold %q", got, l.BootScript())
	}
}

func concurrentLaunches(w *world) {
	launches := []*launch{w.request(w.OnDemand, 1), w.request(w.OnDemand, 2), w.request(w.Spot, 3), w.request(w.OnDemand, 2)}
	var wg sync.WaitGroup
	for _, l := range launches {
		wg.Go(func() { w.send(l) })
	}
	wg.Wait()
	for _, l := range launches {
		w.await(l)
		if len(l.Made) != l.Count {
			w.Errorf("a launch of %d has %d instances; errors: %v", l.Count, len(l.Made), l.errors)
		}
	}
	w.wantCreated(8)
}

func oneZone(w *world) {
	l := w.request(w.OnDemand, 6)
	l.Min, l.OneZone = l.Count, true
	running := w.fulfil(l)
	for _, i := range running {
		if zone, first := w.machine(i.ID).Zone, w.machine(running[0].ID).Zone; zone != first {
			w.Errorf("the launch spans zones %q and %q", first, zone)
		}
	}
}

func partialLaunch(w *world) {
	w.cloud.SetCapacity(templates.Pool{}, 6)
	l := w.request(w.OnDemand, 10)
	running := w.complete(l)
	if len(running) != 6 {
		w.Errorf("%d instances run, want the 6 that were to be had; errors: %v", len(running), l.errors)
	}
	w.wantIDs("the running instances", ids(running), w.running())
	// A cloud need not say why a launch was short.
	if len(l.errors) > 0 {
		w.wantReason(l, providers.Capacity)
	}
}

func belowMinimum(w *world) {
	w.cloud.SetCapacity(templates.Pool{}, 3)
	l := w.request(w.OnDemand, 5)
	l.Min = 4
	w.complete(l)
	w.wantReason(l, providers.Capacity)
	if w.RefusesBelowMin {
		w.wantIDs("the machines that run", w.running(), nil)
	}
}

func deathWhileStarting(w *world) {
	w.cloud.DieWhileStarting(1, sim.SoldOut)
	l := w.request(w.OnDemand, 3)
	w.wantIDs("the running instances", ids(w.complete(l)), w.running())
	w.wantIDs("the instances still starting", ids(inState(w.snapshot().Instances, providers.Starting)), nil)
	w.wantReason(l, providers.Capacity)
}

// loseReply makes a launch that takes effect, and whose caller never hears of it.
func (w *world) loseReply(count int) *launch {
	w.Helper()
	l := w.request(w.OnDemand, count)
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, LoseReply: true})
	w.wantClass("a launch whose reply was lost", w.call(l), providers.Transient)
	mend()
	if w.cloud.Created() == 0 {
		w.Fatal("the launch whose reply was lost made no machine")
	}
	return l
}

func lostReplyRepeated(w *world) {
	w.needRepeatable()
	w.fulfil(w.loseReply(3))
	w.wantCreated(3)
}

func lostReplyFound(w *world) {
	w.needListable()
	l := w.loseReply(3)
	w.restart()
	w.await(l)
	w.wantIDs("the instances found by their tag", ids(l.Made), w.running())
}

// The daemon died before it could store what came of the launch.
func repeatFromAnotherProcess(w *world) {
	w.needRepeatable()
	l := w.request(w.OnDemand, 3)
	stored := *l
	first := w.fulfil(l)
	w.restart()
	w.wantIDs("the repeat's instances", ids(w.fulfil(&stored)), ids(first))
	w.wantCreated(3)
}

func repeatAfterEnd(w *world) {
	w.needRepeatable()
	l := w.request(w.OnDemand, 3)
	w.forget(w.fulfil(l)[0])
	w.restart()
	w.complete(l)
	w.wantCreated(3)
}

func lateVisibility(w *world) {
	w.cloud.Tune(func(k *sim.Knobs) { k.VisibilityLag = 90 * time.Second })
	l := w.request(w.OnDemand, 3)
	stored := *l
	w.send(l)
	w.snapshot(l)
	if w.provider.Traits().Repeatable {
		w.restart()
		w.send(&stored)
	}
	w.await(l)
	w.wantCreated(3)
	w.wantIDs("the instances that showed at last", ids(inState(l.Made, providers.Running)), w.running())
	if len(l.errors) > 0 {
		w.Errorf("instances that were only late gave errors: %v", l.errors)
	}
}

func proof(w *world) {
	prover, ok := w.provider.(providers.Prover)
	if !ok {
		w.Skip("the provider cannot prove a template")
	}
	findings := prover.Prove(w.Context(), w.request(w.OnDemand, 1).Launch).Findings
	if len(findings) == 0 || slices.ContainsFunc(findings, func(f providers.Finding) bool { return f.Verdict == providers.Refuted }) {
		w.Errorf("a template that works has the findings %+v", findings)
	}
	w.wantCreated(0)
}
