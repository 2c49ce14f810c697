package providertest

import (
	"context"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func errorScenarios() []scenario {
	var everywhere templates.Pool
	list := []scenario{
		{"sold out", shortage(providers.Capacity, func(c *sim.Cloud) { c.SellOut(everywhere) })},
		{"full subnet", shortage(providers.Capacity, func(c *sim.Cloud) { c.FillSubnet("") })},
		{"type not offered", shortage(providers.Capacity, func(c *sim.Cloud) { c.Withdraw(everywhere) })},
		{"quota used up", shortage(providers.OverQuota, func(c *sim.Cloud) { c.SetQuota(templates.OnDemand, 0) })},
		{"refused sign-in", refusedSignIn},
		{"cloud that hangs", hang},
	}
	ofAnyCall := []providers.Class{providers.Auth, providers.Throttle, providers.Transient}
	for _, class := range append([]providers.Class{providers.Capacity, providers.OverQuota, providers.BadTemplate}, ofAnyCall...) {
		list = append(list, scenario{string(class) + " error of a launch", func(w *world) { launchError(w, class) }})
	}
	for _, class := range ofAnyCall {
		list = append(list,
			scenario{string(class) + " error of a snapshot", func(w *world) { snapshotError(w, class) }},
			scenario{string(class) + " error of a return", func(w *world) { terminateError(w, class) }},
		)
	}
	return list
}

// wantReason checks that a launch fell short for one class of reason, in a
// scope that keeps the same launch from being tried again at once.
func (w *world) wantReason(l *launch, want providers.Class) {
	w.Helper()
	if len(l.errors) == 0 {
		w.Fatalf("the launch gave no reason, want one of class %s", want)
	}
	for _, e := range l.errors {
		w.wantClass("the launch", e, want)
		if e.Code == "" {
			w.Errorf("error %q lacks the cloud's code", e)
		}
		if !slices.ContainsFunc(l.Pools, e.Pool.Covers) {
			w.Errorf("error %q is scoped to %q, which covers none of the launch's pools %q", e, e.Pool, l.Pools)
		}
		w.wantNarrow(l, e)
	}
}

// shortage is a lack that the cloud reports in its own way, early or late.
func shortage(want providers.Class, arrange func(*sim.Cloud)) func(*world) {
	return func(w *world) {
		arrange(w.cloud)
		l := w.request(w.OnDemand, 2)
		w.wantIDs("the running instances", ids(w.complete(l)), nil)
		w.wantReason(l, want)

		w.cloud.Restock(templates.Pool{})
		w.cloud.SetQuota(templates.OnDemand, sim.DefaultQuota)
		w.start(1)
	}
}

func launchError(w *world, class providers.Class) {
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: class})
	l := w.request(w.OnDemand, 1)
	if err := w.call(l); err != nil {
		w.wantClass("the launch", err, class)
		l.errors = append(l.errors, providers.AsError(err))
	}
	if calls := w.cloud.Calls(sim.OpLaunch); calls != 1 {
		w.Errorf("the launch was sent %d times, want once: repeating is the broker's business", calls)
	}
	w.await(l)
	w.wantReason(l, class)
	w.wantIDs("the machines that run", w.running(), nil)

	mend()
	if class != providers.Throttle && (class != providers.Transient || !w.provider.Traits().Repeatable) {
		l = w.request(w.OnDemand, 1)
	}
	w.fulfil(l)
}

func snapshotError(w *world, class providers.Class) {
	w.start(1)
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpList, Class: class})
	s, err := w.provider.Snapshot(w.Context(), w.query())
	w.wantClass("the snapshot", err, class)
	if providers.AsError(err).Paced {
		w.Error("the cloud's own refusal is marked as paced, and so would go unreported")
	}
	w.wantIDs("the missing instances", s.Missing, nil)

	mend()
	time.Sleep(time.Minute)
	w.wantIDs("the listed instances", ids(w.snapshot().Instances), w.running())
}

func terminateError(w *world, class providers.Class) {
	running := w.start(3)
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: class})
	errs := w.provider.Terminate(w.Context(), running)
	w.wantIDs("the instances said to have failed", failedIDs(errs), ids(running))
	for _, e := range errs {
		w.wantClass("the return", e, class)
	}

	mend()
	w.terminate(running)
	w.wantIDs("the machines that run", w.running(), nil)
}

func refusedSignIn(w *world) {
	running := w.start(1)
	if w.cloud.Calls(sim.OpSignIn) == 0 {
		w.Skip("the provider does not sign in")
	}
	w.restart()
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpSignIn, Class: providers.Auth})
	w.wantAllFail(providers.Auth, running)

	mend()
	time.Sleep(time.Minute)
	w.start(1)
}

func hang(w *world) {
	running := w.start(1)
	w.cloud.Inject(sim.Fault{Hang: true})
	w.wantAllFail(providers.Transient, running)
}

// wantAllFail checks that each method fails, and no later than its context ends.
func (w *world) wantAllFail(class providers.Class, running []providers.Instance) {
	const limit = 7 * time.Second
	try := func(method string, call func(ctx context.Context) error) {
		ctx, cancel := context.WithTimeout(w.Context(), limit)
		defer cancel()
		began := time.Now()
		w.wantClass(method, call(ctx), class)
		if took := time.Since(began); took > limit {
			w.Errorf("%s took %s, though its context ended after %s", method, took, limit)
		}
	}
	try("Snapshot", func(ctx context.Context) error {
		_, err := w.provider.Snapshot(ctx, w.query())
		return err
	})
	try("Launch", func(ctx context.Context) error {
		_, err := w.provider.Launch(ctx, w.request(w.OnDemand, 1).Launch)
		return err
	})
	try("Terminate", func(ctx context.Context) error {
		if errs := w.provider.Terminate(ctx, running); len(errs) > 0 {
			return errs[0]
		}
		return nil
	})
}
