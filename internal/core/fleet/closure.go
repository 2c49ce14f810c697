package fleet

import "github.com/ebroker-project/ebroker/internal/scheduler"

// Closure says whether a host is closed to new jobs, and by whom. Ours is stored
// before the call, so that a restart can tell it from an administrator's.
type Closure string

// The states of a closure.
const (
	NotClosed Closure = ""
	// Closing has been asked for, or is about to be.
	Closing Closure = "closing"
	// Closed has been confirmed by the scheduler.
	Closed Closure = "closed"
	// Reopening is ours, and is still to be undone.
	Reopening Closure = "reopening"
	// ClosedByAnother is never undone by us.
	ClosedByAnother Closure = "closed-by-another"
)

func (c Closure) ours() bool {
	switch c {
	case Closing, Closed, Reopening:
		return true
	case NotClosed, ClosedByAnother:
	}
	return false
}

// aimedAt turns our closure round if the host's new state wants the opposite.
func (c Closure) aimedAt(s State) Closure {
	switch {
	case c == Reopening && s.leaving():
		return Closing
	case c.ours() && !s.leaving():
		return Reopening
	}
	return c
}

// afterClose follows a close call that worked. A host whose drain was called
// off meanwhile is opened next.
func (c Closure) afterClose() Closure {
	if c == Closing {
		return Closed
	}
	return c
}

// afterOpen follows an open call that worked. A host that began to drain again
// meanwhile is closed next.
func (c Closure) afterOpen() Closure {
	if c == Reopening {
		return NotClosed
	}
	return c
}

// afterSeeing follows an observation that began after our last call. The status
// is empty where it lacks the host.
func (c Closure) afterSeeing(status scheduler.Status) Closure {
	switch c {
	case NotClosed, ClosedByAnother:
		if status == scheduler.Closed {
			return ClosedByAnother
		}
		return NotClosed
	case Closed:
		if status == scheduler.OK {
			return Closing // someone has opened it, or the closure did not take
		}
	case Closing, Reopening:
	}
	return c
}

// afterRestart has the close call repeated, since anything may have happened meanwhile.
func (c Closure) afterRestart() Closure {
	if c == Closed {
		return Closing
	}
	return c
}
