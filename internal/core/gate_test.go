package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// gateWorld has one host, which joins by itself, and whose hook ends when the test says so.
type gateWorld struct {
	*world
	hooks []*call
}

func newGateWorld(t *testing.T) *gateWorld {
	w := &gateWorld{world: hooked(t)}
	w.selfJoining = true
	w.step(core.Request{Template: "one", Account: "default", Count: 1})
	return w
}

// wait lets time pass, with every call answered but a hook's.
func (w *gateWorld) wait(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.step() {
		for len(w.calls) > 0 {
			if w.calls[0].name == string(fleet.Before) {
				w.hooks, w.calls = append(w.hooks, w.calls[0]), w.calls[1:]
			} else {
				w.advance(0)
			}
		}
		w.pass(time.Second)
	}
}

func (w *gateWorld) endHook(failures ...fleet.HookFailure) {
	w.hook = func(fleet.HookCall) []fleet.HookFailure { return failures }
	w.step(w.hooks[len(w.hooks)-1].perform())
	w.wait(30 * time.Second)
}

func (w *gateWorld) want(status scheduler.Status, jobs int) {
	w.t.Helper()
	hosts := w.queue.Observe(w.now).Hosts
	i := slices.IndexFunc(hosts, func(h scheduler.Host) bool { return h.InstanceID == "i-a1" })
	if i < 0 || hosts[i].Status != status || hosts[i].Jobs != jobs {
		w.t.Fatalf("the cluster has %+v, want i-a1 %s with %d jobs", hosts, status, jobs)
	}
}

// waiting shows the host as its boot script would have it, while held is true of it.
func (w *gateWorld) waiting(status scheduler.Status, held func(scheduler.Host) bool) {
	w.distort = func(o *scheduler.Observation) {
		o.Hosts = slices.Clone(o.Hosts)
		for i, h := range o.Hosts {
			if held(h) {
				o.Hosts[i].Status, o.Hosts[i].Waiting = status, true
			}
		}
	}
}

func TestAHostThatJoinsByItselfIsClosedUntilItsHookHasPassed(t *testing.T) {
	w := newGateWorld(t)
	w.wait(90 * time.Second)
	w.submit(scheduler.Job{}, time.Hour)
	w.wait(3 * time.Minute)
	w.want(scheduler.Closed, 0)
	w.start()
	w.wait(3 * time.Minute)
	w.want(scheduler.Closed, 0)
	w.endHook()
	w.want(scheduler.OK, 1)
	w.wantStates("allocated")
	w.wantErrors()
}

func TestAHostWhoseHookHasFailedStaysClosed(t *testing.T) {
	w := newGateWorld(t)
	w.wait(10 * time.Second)
	w.endHook(fleet.HookFailure{InstanceID: "i-a1", Delay: 20 * time.Minute})
	w.wait(time.Minute)
	w.want(scheduler.Closed, 0)
	_ = w.queue.Act(w.now, scheduler.Open, []scheduler.Target{{InstanceID: "i-a1"}})
	w.start()
	w.step(core.Keep{Host: "i-a1", For: time.Hour})
	w.wait(30 * time.Minute)
	w.want(scheduler.Closed, 0)
	w.wantErrors("HookFailed.pre-provisioning")
}

func TestAHookThatARestartCutOffRunsAgainThoughAJobSlippedIn(t *testing.T) {
	w := newGateWorld(t)
	w.submit(scheduler.Job{}, 2*time.Minute)
	w.wait(90 * time.Second)
	w.want(scheduler.Closed, 1)
	w.start()
	w.wait(3 * time.Minute)
	w.want(scheduler.Closed, 0)
	if len(w.hooks) != 2 {
		t.Fatalf("the hook was run %d times", len(w.hooks))
	}
	w.endHook()
	w.want(scheduler.OK, 0)
}

func TestAHostThatHasClosedItselfForItsHookIsOpened(t *testing.T) {
	for _, passesFirst := range []bool{true, false} {
		w := newGateWorld(t)
		w.waiting(scheduler.Closed, func(h scheduler.Host) bool { return h.Status == scheduler.Closed })
		w.wait(10 * time.Second)
		if passesFirst {
			w.endHook()
		}
		w.pass(time.Minute)
		_ = w.queue.Act(w.now, scheduler.Close, []scheduler.Target{{InstanceID: "i-a1"}})
		w.submit(scheduler.Job{}, time.Hour)
		w.wait(3 * time.Minute)
		if !passesFirst {
			w.want(scheduler.Closed, 0)
			w.endHook()
		}
		w.want(scheduler.OK, 1)
		w.wantErrors()
	}
}

func TestAHostThatWaitsToBeClosedIsClosedThoughItsHookHasPassed(t *testing.T) {
	w := newGateWorld(t)
	closed := false
	w.waiting(scheduler.Unavailable, func(h scheduler.Host) bool {
		closed = closed || h.Status == scheduler.Closed
		return !closed
	})
	w.wait(10 * time.Second)
	w.endHook()
	w.wait(time.Minute)
	w.wantStates("allocated")
	w.want(scheduler.OK, 0)
	w.wantErrors()
}

func TestAnothersClosureOutlastsTheHook(t *testing.T) {
	w := newGateWorld(t)
	w.wait(10 * time.Second)
	w.pass(time.Minute)
	_ = w.queue.Act(w.now, scheduler.Close, []scheduler.Target{{InstanceID: "i-a1"}})
	w.wait(30 * time.Second)
	w.endHook()
	w.want(scheduler.Closed, 0)
}
