package stall

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGapBetweenBeatsIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Watch(t.Context())
		during, cancel := d.Until(t.Context(), d.Last())
		defer cancel()
		time.Sleep(time.Minute)
		if d.Last() != (Stall{}) || during.Err() != nil {
			t.Fatalf("a process that ran has the stall %v", d.Last())
		}

		d.mu.Lock()
		d.lastBeat = time.Now().Add(-3 * time.Second)
		d.mu.Unlock()
		after, cancel := d.Until(t.Context(), Stall{})
		defer cancel()
		since, cancel := d.Until(t.Context(), d.Last())
		defer cancel()
		synctest.Wait()
		if s := d.Last(); s.To.Sub(s.From) != 3*time.Second {
			t.Errorf("the stall is %v", s)
		}
		if !errors.Is(context.Cause(during), ErrStalled) || !errors.Is(context.Cause(after), ErrStalled) || since.Err() != nil {
			t.Errorf("the contexts ended with %v, %v and %v", context.Cause(during), context.Cause(after), context.Cause(since))
		}
	})
}
