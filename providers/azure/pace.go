package azure

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ebroker-project/ebroker/providers"
)

// limit is one of Azure's documented token buckets.
type limit struct {
	burst     int
	perSecond rate.Limit
}

// Creates and deletes each have buckets of their own, of the same sizes.
var (
	armWrites = limit{200, 10}          // Resource Manager, per subscription and principal
	armReads  = limit{250, 25}          // likewise
	vmWrites  = limit{1500, 500 / 60.0} // Compute, per subscription and region
	vmLists   = limit{900, 300 / 60.0}  // likewise
)

const (
	// patience is how long a call waits its turn before it hands the wait back
	// to the broker, which can then store what has been done so far.
	patience = 10 * time.Second
	// inFlight is enough to use the write limit when a call takes two seconds.
	inFlight = 24
	// spare tokens absorb calls that leave evenly and arrive in a bunch.
	spare = 4
)

func (l limit) limiter() *rate.Limiter { return rate.NewLimiter(l.perSecond, l.burst-spare) }

// gate keeps one kind of call within all the limits that apply to it.
type gate struct {
	mu       sync.Mutex
	limiters []*rate.Limiter
	shutTill time.Time
}

func newGate(limiters ...*rate.Limiter) *gate { return &gate{limiters: limiters} }

// pass waits for a call's turn. If that would come after the deadline, it takes
// no turn and returns a paced Throttle.
func (g *gate) pass(ctx context.Context, deadline time.Time) error {
	wait, ok := g.reserve(deadline)
	if !ok {
		return &providers.Error{
			Class: providers.Throttle, Paced: true, RetryAfter: max(wait, time.Millisecond),
			Message: "waiting, to keep within Azure's rate limits",
		}
	}
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (g *gate) reserve(deadline time.Time) (wait time.Duration, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	wait = max(0, g.shutTill.Sub(now))
	for _, l := range g.limiters {
		wait = max(wait, time.Duration((1-l.TokensAt(now))/float64(l.Limit())*float64(time.Second)))
	}
	if now.Add(wait).After(deadline) {
		return wait, false
	}
	for _, l := range g.limiters {
		l.ReserveN(now, 1)
	}
	return wait, true
}

// heed makes every caller wait if e says that Azure has throttled one, and
// reports whether it does. Somebody else has then used the allowance, or we did
// before a restart, so our own count of it is void.
func (g *gate) heed(e *providers.Error) bool {
	if e.Class != providers.Throttle || e.Paced || isBusy(e.Code) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if till := now.Add(e.RetryAfter); till.After(g.shutTill) {
		g.shutTill = till
	}
	for _, l := range g.limiters {
		l.ReserveN(now, max(0, int(l.TokensAt(now))))
	}
	return true
}

// send calls call(0) to call(n-1) concurrently, each in its turn, until one of
// them returns an error, a turn would come after the deadline, or ctx ends. It
// lets those under way finish, and returns how many it began and why it began
// no more.
func (g *gate) send(ctx context.Context, deadline time.Time, n int, call func(i int) error) (int, error) {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var calls sync.WaitGroup
	defer calls.Wait()
	slots := semaphore.NewWeighted(inFlight)
	for i := range n {
		err := slots.Acquire(sending, 1)
		if err == nil {
			err = g.pass(sending, deadline)
		}
		if err != nil {
			stop(err)
			return i, context.Cause(sending)
		}
		calls.Go(func() {
			defer slots.Release(1)
			if err := call(i); err != nil {
				stop(err)
			}
		})
	}
	return n, nil
}
