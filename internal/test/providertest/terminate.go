package providertest

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

var terminateScenarios = []scenario{
	{"return of one among five", returnOne},
	{"return of none", returnNone},
	{"unknown ID in a return", returnUnknown},
	{"return repeated", returnRepeated},
	{"return that partly fails", returnPartlyFails},
	{"return denied for one instance", returnDeniedForOne},
	{"return that is accepted and not done", returnPretended},
	{"return before the instance is visible", returnInvisible},
}

// terminateOnce wants every instance accepted at the first call.
func (w *world) terminateOnce(instances ...providers.Instance) {
	w.Helper()
	if errs := w.provider.Terminate(w.Context(), instances); len(errs) > 0 {
		w.Fatalf("terminating %q gave %v", ids(instances), errs)
	}
}

func returnOne(w *world) {
	running := w.start(5)
	w.restart()
	w.terminateOnce(running[2])
	w.pause()
	w.wantIDs("the machines that run", w.running(), ids(slices.Delete(running, 2, 3)))
	w.wantCreated(5)
}

// To some clouds an empty list of IDs means all of them.
func returnNone(w *world) {
	running := w.start(2)
	w.terminateOnce()
	w.wantIDs("the machines that run", w.running(), ids(running))
}

func returnUnknown(w *world) {
	running := w.start(6)
	w.forget(running[1])
	w.forget(running[3])
	w.terminateOnce(running[:5]...)
	w.wantIDs("the machines that run", w.running(), ids(running[5:]))
}

func returnRepeated(w *world) {
	running := w.start(2)
	w.terminateOnce(running...)
	w.terminateOnce(running...)
	w.pause()
	w.terminateOnce(running...)
}

func returnPartlyFails(w *world) {
	running := w.start(5)
	w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Transient, Times: 1})
	w.wantIDs("the instances said to have failed", failedIDs(w.provider.Terminate(w.Context(), running)), w.running())
}

// A provider whose cloud does not say which instance is at fault may take three calls to find it.
func returnDeniedForOne(w *world) {
	left := w.start(5)
	bad := []string{left[2].ID}
	w.cloud.Inject(sim.Fault{Instance: bad[0], Class: providers.Auth})
	for range 3 {
		errs := w.provider.Terminate(w.Context(), left)
		for _, e := range errs {
			w.wantClass("the return", e, providers.Auth)
		}
		w.wantIDs("the instances said to have failed", failedIDs(errs), w.running())
		left = slices.DeleteFunc(left, func(i providers.Instance) bool { return !slices.Contains(failedIDs(errs), i.ID) })
	}
	w.wantIDs("the machines that run", w.running(), bad)
}

func failedIDs(errs []*providers.Error) []string {
	var list []string
	for _, e := range errs {
		list = append(list, e.InstanceID)
	}
	slices.Sort(list)
	return list
}

func returnPretended(w *world) {
	running := w.start(2)
	mend := w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Pretend: true})
	w.terminateOnce(running...)
	w.pause()
	w.wantIDs("the running instances", ids(inState(w.snapshot().Instances, providers.Running)), ids(running))
	mend()
	w.terminateOnce(running...)
	w.wantIDs("the machines that run after a second return", w.running(), nil)
}

// The cloud denies the instance, which is no failure. It has to show later.
func returnInvisible(w *world) {
	w.cloud.Tune(func(k *sim.Knobs) { k.VisibilityLag = 90 * time.Second })
	l := w.request(w.OnDemand, 2)
	w.send(l)
	w.terminateOnce(l.Made...)
	w.await(l)
	w.wantIDs("the running instances", ids(inState(l.Made, providers.Running)), w.running())
}
