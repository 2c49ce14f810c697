package fleet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ebroker-project/ebroker/templates"
)

// The Check methods say why a stored record is one that no step could have
// written, or could work with. The store sets such a record aside.

// largestCount is far beyond any cloud's quota, and still small enough to plan for.
const largestCount = 10_000_000

// Check refuses a provider with no name.
func (p *Provider) Check() error { return require(p.Name != "", "it has no name") }

// Check refuses a hold on nothing, or with a count that could never have been reached.
func (h *Hold) Check() error {
	return errors.Join(
		require(h.Provider != "" || h.OnJobs(), "it names no provider"),
		require(min(h.Failures, h.Together) >= 0 && h.Failures <= largestCount, "its counts are out of range"),
	)
}

// Check refuses a host that could not be looked after. Its instance is then found again by its tags.
func (h *Host) Check() error {
	_, knownCause := causes[h.Cause]
	return errors.Join(
		require(h.Provider != "" && h.Instance.ID != "", "it names no instance"),
		oneOf("state", h.State, Booting, Allocated, Draining, Returning, Done),
		require(knownCause == h.State.leaving() && (knownCause || h.Cause == ""), fmt.Sprintf("it is %s, with the cause %q", h.State, h.Cause)),
		require(h.joined() || (h.State != Allocated && h.State != Draining), "it is in the cluster, and never joined"),
		require(!h.joined() || h.State != Booting, "it is booting, and has joined"),
		require(!h.removed() || h.State == Done, "it is removed from the cluster, and not done"),
		require(!h.LaunchedAt.IsZero() && !h.BootingAt.IsZero() && !h.UpdatedAt.IsZero(), "it lacks a time"),
		oneOf("membership", h.Membership.Stage, NotAdmitted, Admitted, Removed),
		oneOf("closure", h.Closure, NotClosed, Closing, Closed, Reopening, ClosedByAnother),
		oneOf("termination", h.Termination, NotSent, ConsoleDue, ReadingConsole, Sent, Accepted),
		oneOf("first hook", h.Hooks.Before, HookDue, HookRunning, HookPassed, HookFailed, HookCutOff),
		oneOf("second hook", h.Hooks.After, HookDue, HookRunning, HookPassed, HookFailed),
		oneOf("link", h.Link, Linked, CutOff, LeftBehind),
		checkShape(h.Shape),
	)
}

// Check refuses a launch that could not be made. Any instance of it is found again by its tags.
func (l *Launch) Check() error {
	return errors.Join(
		require(l.Token != "" && l.Provider != "", "it has no token or no provider"),
		oneOf("phase", l.Phase, Asked, Pending, Awaited, Settled),
		require(len(l.Pools) > 0, "it has no pool to launch from"),
		require(l.Count > 0 && l.Count <= largestCount && l.Expect <= largestCount, "its count is out of range"),
	)
}

// CheckTemplate refuses a stored template that could not be planned with.
func CheckTemplate(t *templates.Template) error { return checkShape(t.Shape) }

func checkShape(s templates.Shape) error {
	return require(min(s.Slots, s.MemMB, s.GPUs) >= 0 && s.Slots <= largestCount, "its size is out of range")
}

func require(so bool, otherwise string) error {
	if so {
		return nil
	}
	return errors.New(otherwise)
}

func oneOf[T ~string](what string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("its %s is %.40q", what, string(value))
}
