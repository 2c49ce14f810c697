package sim

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Fault is something that goes wrong with calls.
type Fault struct {
	// Op, Action and Page choose the calls. One that is not set matches all.
	Op     Op
	Action string
	Page   int
	// Pool chooses the launches that ask for a pool within it. Its Location may be
	// a pool's location or its zone. A launch that leaves the cloud a choice
	// fails only in the pools that are covered: see [Cloud.FaultIn].
	Pool templates.Pool
	// Template chooses the launches whose ownership names this template's ID.
	Template string
	// Instance chooses the terminates that name the machine with this ID.
	Instance string
	// Skip lets that many of them through first. Times is how many then
	// fail; 0 is all, until the fault is cleared.
	Skip, Times int

	// Class, Code, RetryAfter and Pretend are as in [Answer].
	Class      providers.Class
	Code       string
	RetryAfter time.Duration
	Pretend    bool
	// LoseReply has the call take effect, and the connection break.
	LoseReply bool
	// Hang leaves the call without effect or answer until its client gives up
	// or the fault is cleared.
	Hang bool
}

type injected struct {
	Fault
	seen    int
	cleared chan struct{}
}

// Inject adds a fault, and returns a function that clears it. A call gets
// the oldest fault that matches it.
func (c *Cloud) Inject(f Fault) (clearFault func()) {
	c.lock()
	defer c.unlock()
	added := &injected{Fault: f, cleared: make(chan struct{})}
	c.faults = append(c.faults, added)
	return func() { c.clearFaults(func(f *injected) bool { return f == added }) }
}

// ClearFaults clears every fault.
func (c *Cloud) ClearFaults() { c.clearFaults(func(*injected) bool { return true }) }

func (c *Cloud) clearFaults(match func(*injected) bool) {
	c.lock()
	defer c.unlock()
	c.faults = slices.DeleteFunc(c.faults, func(f *injected) bool {
		if !match(f) {
			return false
		}
		close(f.cleared)
		return true
	})
}

// FaultIn gives the refusal, if any, of one of a call's places, when the call as
// a whole was let through.
func (c *Cloud) FaultIn(call Call, place Place) Answer {
	c.lock()
	defer c.unlock()
	for _, f := range c.faults {
		if f.Class != "" && f.matches(call) && !f.coversAll(call.Places) && place.within(f.Pool) && f.strikes() {
			return f.answer()
		}
	}
	return Answer{}
}

func (c *Cloud) matchFault(call Call) *injected {
	for _, f := range c.faults {
		if f.matches(call) && f.coversAll(call.Places) && f.strikes() {
			return f
		}
	}
	return nil
}

// matches compares all but the pool.
func (f Fault) matches(call Call) bool {
	return call.key().is(f.Op, f.Action) &&
		(f.Page == 0 || f.Page == call.Page) &&
		(f.Template == "" || f.Template == call.Template) &&
		(f.Instance == "" || slices.Contains(call.Instances, f.Instance))
}

func (f Fault) coversAll(places []Place) bool {
	if f.Pool == (templates.Pool{}) {
		return true
	}
	outside := func(p Place) bool { return !p.within(f.Pool) }
	return len(places) > 0 && !slices.ContainsFunc(places, outside)
}

func (f Fault) answer() Answer {
	return Answer{Class: f.Class, Code: f.Code, RetryAfter: f.RetryAfter, Pretend: f.Pretend, Instance: f.Instance}
}

// strikes counts a call that matches, and reports whether it is one that fails.
func (f *injected) strikes() bool {
	f.seen++
	return f.seen > f.Skip && (f.Times == 0 || f.seen <= f.Skip+f.Times)
}
