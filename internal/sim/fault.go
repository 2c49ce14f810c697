package sim

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// Fault is something that goes wrong with calls.
type Fault struct {
	// Op, Action and Page choose the calls. One that is not set matches all.
	Op     Op
	Action string
	Page   int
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

func (c *Cloud) matchFault(call Call) *injected {
	for _, f := range c.faults {
		if !call.key().is(f.Op, f.Action) || f.Page != 0 && f.Page != call.Page {
			continue
		}
		f.seen++
		if f.seen > f.Skip && (f.Times == 0 || f.seen <= f.Skip+f.Times) {
			return f
		}
	}
	return nil
}
