package core_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func hooked(t *testing.T) *world {
	cfg := site(template("a", "one", 0, 5, 1))
	cfg.Providers[0].Hooks = config.Hooks{Before: "before", After: "after", Timeout: time.Minute}
	return started(t, cfg)
}

func TestHooksRunBeforeAdmissionAndBeforeRemoval(t *testing.T) {
	w := hooked(t)
	var stages []fleet.HookStage
	w.hook = func(c fleet.HookCall) []fleet.HookFailure {
		stages = append(stages, c.Stage)
		m, listed := w.machine(c.Hosts[0].Instance.ID), len(w.queue.Observe(w.now).Hosts)
		if c.Stage == fleet.Before && m.admitted || c.Stage == fleet.After && (m != nil || listed != 1) {
			t.Errorf("the %s hook ran with the machine %+v, and %d hosts in the cluster", c.Stage, m, listed)
		}
		return nil
	}
	w.submit(scheduler.Job{}, time.Minute)
	w.run(3 * time.Minute)
	w.start()
	w.run(time.Hour)
	if want := []fleet.HookStage{fleet.Before, fleet.After}; !slices.Equal(stages, want) || len(w.queue.Observe(w.now).Hosts) > 0 {
		t.Errorf("the hooks run were %q, and the cluster has %+v", stages, w.queue.Observe(w.now).Hosts)
	}
}

func TestAHostWhoseHookFailsIsReplacedAtOnceAndReturnedAfterItsDelay(t *testing.T) {
	w := hooked(t)
	w.hook = func(c fleet.HookCall) []fleet.HookFailure {
		if id := c.Hosts[0].Instance.ID; id == "i-a1" {
			return []fleet.HookFailure{{InstanceID: id, Message: "no", Delay: 20 * time.Minute}}
		}
		return nil
	}
	w.submit(scheduler.Job{}, time.Hour)
	w.run(19 * time.Minute)
	w.wantStates("allocated booting")
	w.run(2 * time.Minute)
	w.wantStates("allocated")
	w.wantErrors("HookFailed.pre-provisioning", "HookFailed.post-provisioning")
}

func TestThePolicyScriptReplacesTheDemand(t *testing.T) {
	for name, c := range map[string]struct {
		allowed     int
		err         error
		best, other int
	}{
		"as it is":                        {allowed: 4, best: 4},
		"less, and the rest goes on":      {allowed: 1, best: 1, other: 3},
		"more, within the limits":         {allowed: 9, best: 6},
		"a script that fails allows none": {allowed: 4, err: errors.New("exit status 1"), other: 4},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := site(template("a", "best", 1, 6, 1), template("b", "other", 0, 6, 1))
			cfg.PolicyScript = "policy"
			w := started(t, cfg)
			w.permit = func(call fleet.PermitCall) (int, error) {
				if call.Provider == "b" {
					return call.Demand, nil
				}
				if want := (fleet.PermitCall{Consumer: call.Consumer, Program: "policy", Demand: 4}); call != want {
					t.Errorf("the script was asked %+v", call)
				}
				return c.allowed, c.err
			}
			w.submit(scheduler.Job{Count: 4}, time.Hour)
			w.run(0)
			if best, other := w.cloud("a").made, w.cloud("b").made; best != c.best || other != c.other {
				t.Errorf("bought %d and %d hosts, want %d and %d", best, other, c.best, c.other)
			}
		})
	}
}

func TestWithNoSchedulerRequestsAreTheDemandAndNoTimerRuns(t *testing.T) {
	w := newWorld(t, site(template("a", "one", 0, 5, 1)), false)
	w.id.Unscheduled, w.observeFault, w.actFault = true, "transient", "transient"
	w.start()
	w.step(core.RequestOnce{ID: "r-1", Consumer: fleet.Consumer{Provider: "a", TemplateID: "one", Account: "x"}, Count: 7})
	w.run(48 * time.Hour)
	w.wantStates("allocated allocated allocated allocated allocated")
	if v := w.core.View(); v.Hosts[0].Request != "r-1" || len(v.Requests) > 0 {
		t.Errorf("a host is %+v, and the requests are %+v", v.Hosts[0].Host, v.Requests)
	}
	if reply := w.step(core.Return{Hosts: []string{"i-a1", "a-2"}})[0]; reply.Err != nil || reply.Count != 2 {
		t.Errorf("the reply is %+v", reply)
	}
	w.run(time.Hour)
	w.wantStates("allocated allocated allocated")
	w.wantErrors()
}
