// Package stall notices when this process has not run for a while: after
// SIGSTOP, or on a machine that was paused or suspended.
package stall

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	beat = 100 * time.Millisecond
	// shortest is the least time without a beat that counts as a stall.
	shortest = 500 * time.Millisecond
)

// ErrStalled is the cause of a context that a stall has ended.
var ErrStalled = errors.New("the process was suspended")

// Stall is a stretch in which the process did not run. The zero value is none.
type Stall struct{ From, To time.Time }

// Detector keeps the latest stall. A nil one never finds any.
type Detector struct {
	mu       sync.Mutex
	lastBeat time.Time
	last     Stall
	// unbroken ends at the next stall.
	unbroken context.Context
	end      context.CancelFunc
}

// Watch returns a detector that works until ctx ends.
func Watch(ctx context.Context) *Detector {
	d := &Detector{lastBeat: time.Now()}
	d.unbroken, d.end = context.WithCancel(context.Background())
	go func() {
		beats := time.NewTicker(beat)
		defer beats.Stop()
		for {
			select {
			case <-beats.C:
				d.Last()
			case <-ctx.Done():
				return
			}
		}
	}()
	return d
}

// Last gives the latest stall, even one that has only just ended.
func (d *Detector) Last() Stall {
	if d == nil {
		return Stall{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	// The monotonic clock stands still while a machine is suspended, and the wall clock does not.
	if gap := max(now.Sub(d.lastBeat), now.Round(0).Sub(d.lastBeat.Round(0))); gap >= shortest {
		d.last = Stall{now.Add(-gap), now}
		d.end()
		d.unbroken, d.end = context.WithCancel(context.Background())
	}
	d.lastBeat = now
	return d.last
}

// Until returns a context that ends, with [ErrStalled], once there has been a stall later than known.
func (d *Detector) Until(ctx context.Context, known Stall) (context.Context, context.CancelFunc) {
	if d == nil {
		return context.WithCancel(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	d.mu.Lock()
	stop := context.AfterFunc(d.unbroken, func() { cancel(ErrStalled) })
	d.mu.Unlock()
	if d.Last() != known {
		cancel(ErrStalled)
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
