package fleet

import "time"

// reading is the progress of the snapshots of a cloud, or of the observations.
// They are numbered from 1, because whether one began after some event must
// not depend on a clock.
type reading struct {
	begun    int // the last begun
	read     int // the last that succeeded
	inFlight bool
	// failures counts those in a row, and failure says why the last one failed.
	failures int
	failure  string
	// soon asks for the next without waiting for the interval.
	soon             bool
	beganAt, endedAt time.Time
	// readAt is when the last that succeeded began.
	readAt time.Time
}

func (r *reading) begin(now time.Time) {
	r.begun++
	r.inFlight, r.soon, r.beganAt = true, false, now
}

func (r *reading) end(now time.Time, ok bool) {
	r.inFlight, r.endedAt = false, now
	if ok {
		r.read, r.readAt = r.begun, r.beganAt
		r.failures, r.failure = 0, ""
	} else {
		r.failures++
	}
}

// healthy reports whether the last to end succeeded.
func (r *reading) healthy() bool { return !r.endedAt.IsZero() && r.failures == 0 }

func (r *reading) took() time.Duration { return r.endedAt.Sub(r.beganAt) }
