package fleet

import (
	"fmt"
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
)

// State is a stage of a host's life.
type State string

// The states, in order.
const (
	// Launching has been asked for, and the cloud has not confirmed it. It has no
	// Host record: it is the part of a launch that is still to come.
	Launching State = "launching"
	// Booting exists in the cloud, and is not in the cluster yet.
	Booting State = "booting"
	// Allocated is in the cluster.
	Allocated State = "allocated"
	// Draining is to take no more jobs, and to go when it has none.
	Draining State = "draining"
	// Returning is to be terminated.
	Returning State = "returning"
	// Done has been seen gone.
	Done State = "done"
)

// Transition is a change of state that a host may make.
type Transition struct {
	From, To State
	When     string
}

// Transitions are all that there are. The manual has the same table.
var Transitions = []Transition{
	{Booting, Allocated, "Its entry is reachable or busy"},
	{Booting, Returning, "It is drained for any cause, or lost"},
	{Allocated, Draining, "Any cause but lost and timed out"},
	{Allocated, Returning, "Someone else has stopped or ended it"},
	{Draining, Allocated, "Its cause is called off"},
	{Draining, Returning, "It is seen closed and empty, evicted, asked back in the plug-in, or lost"},
	{Returning, Done, "It is seen gone"},
	{Done, Returning, "It is listed again"},
	{Done, Booting, "It is listed again, having been lost"},
}

func (s State) leadsTo(to State) bool {
	return slices.ContainsFunc(Transitions, func(t Transition) bool { return t.From == s && t.To == to })
}

// leaving reports whether a host in this state should take no job.
func (s State) leaving() bool {
	switch s {
	case Draining, Returning, Done:
		return true
	case Launching, Booting, Allocated:
	}
	return false
}

// move is the only place where a host's state changes. A change that is not
// among the transitions is refused, since no rule has allowed for what would follow.
func (f *Fleet) move(h *host, to State) {
	if to != h.State && !h.State.leadsTo(to) {
		f.reportHost(h, faults.ClassInternal, "IllegalTransition",
			fmt.Sprintf("cannot go from %s to %s, and stays as it is; please report this", h.State, to))
		return
	}
	h.edit()
	h.State, h.UpdatedAt = to, f.now
	if !f.heldBack(h) {
		h.Closure = h.Closure.aimedAt(to)
	}
	h.actRetry = retry{}
	h.cloud.changedAt = f.now
	f.replan = true
}
