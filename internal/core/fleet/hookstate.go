package fleet

import "time"

// HookStage says which of a provider's two hooks is meant.
type HookStage string

// The stages.
const (
	// Before runs once an instance has its address, and before it is admitted.
	Before HookStage = "pre-provisioning"
	// After runs once it is gone, and before it is removed from the cluster.
	After HookStage = "post-provisioning"
)

// HookState is how far one hook has got with one host.
type HookState string

// The states of a hook. Where a provider has none, it stays due.
const (
	HookDue     HookState = ""
	HookRunning HookState = "running"
	HookPassed  HookState = "passed"
	HookFailed  HookState = "failed"
	// HookCutOff is a first hook that a restart has ended. It is run again even if the host has got a job.
	HookCutOff HookState = "cut-off"
)

func (s HookState) finished() bool {
	switch s {
	case HookPassed, HookFailed:
		return true
	case HookDue, HookRunning, HookCutOff:
	}
	return false
}

// Hooks are the states of a host's two hooks.
type Hooks struct {
	Before HookState `json:"before,omitempty"`
	After  HookState `json:"after,omitempty"`
	// ReturnAt is when the host goes back, if Before has failed.
	ReturnAt time.Time `json:"returnAt,omitzero"`
}

func (h Hooks) with(stage HookStage, s HookState) Hooks {
	switch stage {
	case Before:
		h.Before = s
	case After:
		h.After = s
	}
	return h
}

func (h Hooks) running() bool { return h.Before == HookRunning || h.After == HookRunning }

// afterRelisting has the second hook run again, when the host is really gone.
func (h Hooks) afterRelisting() Hooks {
	if h.After.finished() {
		h.After = HookDue
	}
	return h
}

// afterRestart has a hook that was running run again.
func (h Hooks) afterRestart() Hooks {
	if h.Before == HookRunning {
		h.Before = HookCutOff
	}
	if h.After == HookRunning {
		h.After = HookDue
	}
	return h
}
