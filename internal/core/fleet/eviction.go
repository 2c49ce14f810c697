package fleet

import "time"

// Eviction is leave to end a host under its jobs, which are requeued first. The
// zero value gives none.
type Eviction struct {
	// At is when the jobs are to be requeued.
	At time.Time `json:"at,omitzero"`
	// Requeued says that they have been. A dead host's are requeued with no At.
	Requeued bool `json:"requeued,omitempty"`
	// OnSilence says that its only ground is the hard limit. It then needs a close
	// and fresh observations, and is called off if the host answers.
	OnSilence bool `json:"onSilence,omitempty"`
}

type evictionStage int

const (
	evictionNone evictionStage = iota
	// evictionPlanned has its time still to come, and the jobs may yet finish.
	evictionPlanned
	// evictionDue waits for the scheduler to requeue the jobs.
	evictionDue
	evictionRequeued
	// evictionGivenUp ends the host first. Its jobs are requeued once it is dead.
	evictionGivenUp
)

// stage is told whether the scheduler could be asked to requeue the host's jobs.
func (e Eviction) stage(now time.Time, canRequeue bool) evictionStage {
	switch {
	case !e.ordered():
		return evictionNone
	case now.Before(e.At):
		return evictionPlanned
	case e.Requeued:
		return evictionRequeued
	case canRequeue:
		return evictionDue
	}
	return evictionGivenUp
}

// over reports whether the host may now be terminated, whatever runs on it.
func (s evictionStage) over() bool { return s == evictionRequeued || s == evictionGivenUp }

func (e Eviction) ordered() bool { return !e.At.IsZero() }

// begun reports whether its time has come.
func (e Eviction) begun(now time.Time) bool { return e.ordered() && !now.Before(e.At) }

// by orders it for a time, unless it is due sooner, whatever the host may do until then.
func (e Eviction) by(t time.Time) Eviction {
	e.At, e.OnSilence = Sooner(e.At, t), false
	return e
}
