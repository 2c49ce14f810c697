package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/providers"
)

// HookStage says which of a provider's two hooks is meant.
type HookStage string

// The stages.
const (
	// Before runs once an instance has its address, and before it is admitted.
	Before HookStage = "pre-provisioning"
	// After runs once it is gone, and before it is removed from the cluster.
	After HookStage = "post-provisioning"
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
	hooks := h.cloud.Hooks
	switch {
	case f.id.Unscheduled:
	case hooks.Before != "" && !h.Prepared && !h.Admitted && !h.Worked && (h.State == Booting || h.State == Allocated):
		return Before
	case hooks.After != "" && h.State == Done && !h.Released && !h.Removed:
		return After
	}
	return ""
}

// callHooks runs each hook on all the hosts that are ready for it. A host has
// one hook at a time, and a hung one delays no later host's.
func (f *Fleet) callHooks(calls *Calls) {
	for _, c := range f.clouds {
		if c.Hooks == (config.Hooks{}) {
			continue
		}
		batches := map[HookStage][]*Host{}
		for _, h := range f.restless {
			if stage := f.hookFor(h); h.cloud == c && stage != "" && !h.hooking && (stage == After || h.named()) {
				h.hooking = true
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
		if h := f.host(call.Provider, called.Instance.ID); h != nil {
			h.hooking = false
			f.edit(h)
			h.Prepared, h.Released = h.Prepared || call.Stage == Before, h.Released || call.Stage == After
		}
	}
	for _, failure := range failures {
		h := f.host(call.Provider, failure.InstanceID)
		if h == nil {
			continue
		}
		message := fmt.Sprintf("the %s script failed for host %s: %s", call.Stage, h.label(), failure.Message)
		f.report(call.Provider, h.TemplateID, &providers.Error{Class: ClassHook, Code: "HookFailed." + string(call.Stage), Message: message}, time.Time{})
		if call.Stage == Before && h.live() && h.State != Returning {
			f.edit(h).ReturnAt, f.stale = f.now.Add(failure.Delay), true
			f.convict(h, "their pre-provisioning script failed")
		}
	}
}

// unprepared says that its pre-provisioning hook has failed.
func (h *host) unprepared() bool { return !h.ReturnAt.IsZero() }

// named says that it has what a hook, or a scheduler, must know of it.
func (h *host) named() bool { return h.Name != "" && h.Instance.Address != "" }
