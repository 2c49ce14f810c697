package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	ttl       = time.Minute
	fetchTime = time.Second
)

// counter is a cache whose values are the numbers of its fetches.
type counter struct {
	*testing.T
	cache   Cache[string, int32]
	fetches atomic.Int32
}

func (c *counter) fetch() (int32, error) {
	time.Sleep(fetchTime)
	return c.fetches.Add(1), nil
}

func (c *counter) want(key string, want int32) {
	c.Helper()
	got, err := c.cache.Get(c.Context(), key, ttl, c.fetch)
	if got != want || err != nil {
		c.Errorf("%s is %d with error %v, want %d", key, got, err, want)
	}
}

func run(t *testing.T, test func(c *counter)) {
	synctest.Test(t, func(t *testing.T) { test(&counter{T: t}) })
}

func TestEachKeyIsKeptUntilItExpires(t *testing.T) {
	run(t, func(c *counter) {
		c.want("a", 1)
		time.Sleep(ttl - time.Nanosecond)
		c.want("a", 1)
		c.want("b", 2)
		c.want("a", 3)
		c.want("b", 2)
	})
}

func TestAnErrorIsNotKept(t *testing.T) {
	run(t, func(c *counter) {
		refused := errors.New("refused")
		got, err := c.cache.Get(c.Context(), "a", ttl, func() (int32, error) { return 7, refused })
		if got != 0 || !errors.Is(err, refused) {
			c.Errorf("got %d with error %v, want 0 and the fetch's error", got, err)
		}
		c.want("a", 1)
	})
}

func TestCallersShareOneFetch(t *testing.T) {
	run(t, func(c *counter) {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { c.want("a", 1) })
		}
		callers.Wait()
	})
}

func TestAWaitEndsWithItsContextAndDelaysNoOtherKey(t *testing.T) {
	run(t, func(c *counter) {
		var slow sync.WaitGroup
		slow.Go(func() { c.want("a", 1) })
		synctest.Wait()

		ctx, cancel := context.WithTimeout(c.Context(), fetchTime/2)
		defer cancel()
		if _, err := c.cache.Get(ctx, "b", ttl, func() (int32, error) { return 0, ctx.Err() }); err != nil {
			c.Errorf("another key got the error %v, want none", err)
		}
		if _, err := c.cache.Get(ctx, "a", ttl, c.fetch); !errors.Is(err, context.DeadlineExceeded) {
			c.Errorf("the waiting caller got the error %v, want its deadline", err)
		}
		slow.Wait()
	})
}
