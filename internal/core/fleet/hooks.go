package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/providers"
)

// HookCall asks for a hook to be run on some hosts of one provider.
type HookCall struct {
	Provider string
	Stage    HookStage
	Program  string
	Timeout  time.Duration
	Hosts    []*Host
}

// HookFailure is a host for which a hook failed.
type HookFailure struct {
	InstanceID string
	Message    string
	// Delay is how long the host is kept, to be looked at, before it is returned.
	Delay time.Duration
}

// hookFor is the hook that a host is waiting for, if any.
func (f *Fleet) hookFor(h *host) HookStage {
	programs := &h.cloud.Hooks
	switch {
	case f.id.Unscheduled:
	case programs.Before != "" && h.needsPreparing() && !h.State.leaving():
		return Before
	case programs.After != "" && !h.Hooks.After.finished() && h.State == Done && !h.removed():
		return After
	}
	return ""
}

// needsPreparing leaves out a host that was admitted, or at work, before any hook began.
func (h *host) needsPreparing() bool {
	return !h.Hooks.Before.finished() && h.Membership.Stage == NotAdmitted && (!h.Worked || h.Hooks.Before != HookDue)
}

// callHooks runs each hook on all the hosts that are ready for it. A host has
// one hook at a time, and a hung one delays no later host's.
func (f *Fleet) callHooks(calls *Calls) {
	for _, c := range f.clouds.all {
		if c.Hooks == (config.Hooks{}) {
			continue
		}
		batches := map[HookStage][]*Host{}
		for _, h := range f.hosts.active {
			if stage := f.hookFor(h); h.cloud == c && stage != "" && !h.Hooks.running() && (stage == After || h.named()) {
				h.edit().Hooks = h.Hooks.with(stage, HookRunning)
				batches[stage] = append(batches[stage], h.Host)
			}
		}
		if hosts := batches[Before]; hosts != nil {
			calls.Hook = append(calls.Hook, HookCall{c.Name, Before, c.Hooks.Before, c.Hooks.Timeout, hosts})
		}
		if hosts := batches[After]; hosts != nil {
			calls.Hook = append(calls.Hook, HookCall{c.Name, After, c.Hooks.After, c.Hooks.Timeout, hosts})
		}
	}
}

// Hooked takes the answer to a hook call.
func (f *Fleet) Hooked(call HookCall, failures []HookFailure) {
	for _, called := range call.Hosts {
		if h := f.clouds.host(call.Provider, called.Instance.ID); h != nil {
			h.edit().Hooks = h.Hooks.with(call.Stage, HookPassed)
			f.replan = f.replan || h.joined()
		}
	}
	for _, failure := range failures {
		h := f.clouds.host(call.Provider, failure.InstanceID)
		if h == nil {
			continue
		}
		h.edit().Hooks = h.Hooks.with(call.Stage, HookFailed)
		f.errors.Report(call.Provider, h.TemplateID, &providers.Error{
			Class: faults.ClassHook, Code: "HookFailed." + string(call.Stage),
			Message: fmt.Sprintf("the %s script failed for host %s: %s", call.Stage, h.label(), failure.Message),
		}, time.Time{})
		if call.Stage != Before {
			continue
		}
		h.Hooks.ReturnAt = f.now.Add(failure.Delay)
		if h.live() && h.State != Returning {
			f.replan = true
			f.blameCause(h, Unprepared, "failed its pre-provisioning script: "+failure.Message)
		}
	}
}
