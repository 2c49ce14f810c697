package fleet

import "time"

// agenda is the time of the present step, and what must happen after it.
type agenda struct {
	now time.Time
	// deadline is when the next step is needed, and timer is the same without the polls.
	deadline, timer time.Time
	// reminder is when the last observation, made again, would lead to something.
	reminder time.Time
	// replan says that something has changed which a plan depends on.
	replan bool
}

// NextDeadline is when the next step is needed, if no input comes first. It is
// zero when only the answer to a call is awaited.
func (a *agenda) NextDeadline() time.Time { return a.deadline }

// NextTimer is the first time at which anything would happen if every
// observation and snapshot were like the last. It is zero if nothing ever would.
func (a *agenda) NextTimer() time.Time { return Sooner(a.timer, a.reminder) }

// NeedsPlan reports whether anything has changed that a plan depends on.
func (a *agenda) NeedsPlan() bool { return a.replan }

// passed reports whether a time has come. The zero time has.
func (a *agenda) passed(t time.Time) bool { return !a.now.Before(t) }

// wakeAt asks for a step at a time, unless that has passed.
func (a *agenda) wakeAt(t time.Time) {
	if !a.passed(t) {
		a.deadline = Sooner(a.deadline, t)
	}
}

// Sooner is the earlier of two times, of which a zero one is never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// later is the later of two times, of which a zero one is never.
func later(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return a
	}
	return b
}

// earlier is the earlier of two times, of which a zero one is long ago.
func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// backoff is the wait after n failures in a row, doubling from first to limit.
func backoff(n int, first, limit time.Duration) time.Duration {
	d := first
	for ; n > 1 && d < limit; n-- {
		d *= 2
	}
	return min(d, limit)
}
