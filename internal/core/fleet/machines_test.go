package fleet

import (
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// moves checks one input of a machine in every state: it makes the moves listed, and leaves the other states alone.
func moves[S comparable](t *testing.T, input string, states []S, next func(S) S, want ...[2]S) {
	t.Helper()
	for _, from := range states {
		to := from
		if i := slices.IndexFunc(want, func(move [2]S) bool { return move[0] == from }); i >= 0 {
			to = want[i][1]
		}
		if got := next(from); got != to {
			t.Errorf("%s leads from %#v to %#v, want %#v", input, from, got, to)
		}
	}
}

func TestClosure(t *testing.T) {
	type move = [2]Closure
	all := []Closure{NotClosed, Closing, Closed, Reopening, ClosedByAnother}
	aimedAt := func(s State) func(Closure) Closure { return func(c Closure) Closure { return c.aimedAt(s) } }
	seeing := func(s scheduler.Status) func(Closure) Closure {
		return func(c Closure) Closure { return c.afterSeeing(s) }
	}
	moves(t, "a drain", all, aimedAt(Draining), move{Reopening, Closing})
	moves(t, "calling it off", all, aimedAt(Allocated), move{Closing, Reopening}, move{Closed, Reopening})
	moves(t, "a close", all, Closure.afterClose, move{Closing, Closed})
	moves(t, "an open", all, Closure.afterOpen, move{Reopening, NotClosed})
	moves(t, "seeing it closed", all, seeing(scheduler.Closed), move{NotClosed, ClosedByAnother})
	moves(t, "seeing it open", all, seeing(scheduler.OK), move{Closed, Closing}, move{ClosedByAnother, NotClosed})
	moves(t, "losing sight of it", all, seeing(scheduler.Unavailable), move{ClosedByAnother, NotClosed})
	moves(t, "a restart", all, Closure.afterRestart, move{Closed, Closing})
}

func TestTermination(t *testing.T) {
	type move = [2]Termination
	all := []Termination{NotSent, ConsoleDue, ReadingConsole, Sent, Accepted}
	moves(t, "a yes", all, Termination.afterAcceptance, move{NotSent, Accepted}, move{Sent, Accepted})
	moves(t, "a no", all, Termination.afterRefusal, move{Sent, NotSent})
	moves(t, "seeing it alive", all, Termination.afterSeenAlive, move{Accepted, NotSent})
	moves(t, "a restart", all, Termination.afterRestart, move{Sent, NotSent}, move{ReadingConsole, ConsoleDue})
}

func TestMembership(t *testing.T) {
	type move = [2]Membership
	at := time.Unix(1, 0)
	outside, admitted := Membership{}, Membership{Stage: Admitted}
	early, joined, removed := Membership{JoinedAt: at}, Membership{Admitted, at}, Membership{Removed, at}
	all := []Membership{outside, admitted, early, joined, removed}
	moves(t, "an admit", all, Membership.afterAdmit, move{outside, admitted}, move{early, joined})
	moves(t, "the removal of its name", all, Membership.afterNameRemoved, move{admitted, outside})
	moves(t, "being listed again", all, Membership.afterRelisting, move{removed, joined})
}

func TestHooks(t *testing.T) {
	type move = [2]Hooks
	first, passed := Hooks{Before: HookRunning}, Hooks{Before: HookPassed}
	second, failed := passed.with(After, HookRunning), passed.with(After, HookFailed)
	all := []Hooks{{}, first, passed, second, failed}
	moves(t, "a restart", all, Hooks.afterRestart, move{first, {Before: HookCutOff}}, move{second, passed})
	moves(t, "being listed again", all, Hooks.afterRelisting, move{failed, passed})
}

func TestEviction(t *testing.T) {
	now := time.Unix(100, 0)
	planned := Eviction{}.by(now.Add(time.Minute)).by(now.Add(time.Hour))
	due := planned.by(now)
	for _, c := range []struct {
		Eviction
		canRequeue bool
		want       evictionStage
		over       bool
	}{
		{Eviction{}, false, evictionNone, false},
		{Eviction{Requeued: true}, true, evictionNone, false},
		{planned, false, evictionPlanned, false},
		{due, true, evictionDue, false},
		{Eviction{At: now, Requeued: true}, true, evictionRequeued, true},
		{due, false, evictionGivenUp, true},
	} {
		if got := c.stage(now, c.canRequeue); got != c.want || got.over() != c.over {
			t.Errorf("%+v is at stage %d", c, got)
		}
	}
	if !planned.At.Equal(now.Add(time.Minute)) {
		t.Errorf("a later order has put it off until %v", planned.At)
	}
}
