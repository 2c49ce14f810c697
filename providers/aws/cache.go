package aws

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	// fetchTimeout ends a fetch that nobody is waiting for any longer.
	fetchTimeout = time.Minute
	// keepUnreported is how long the failure of such a fetch waits for a caller
	// to report it. After that its cause may well be gone.
	keepUnreported = 15 * time.Minute
)

// cache keeps answers that change slowly. Unlike the other clouds' cache it
// fetches in the background, because a snapshot waits only briefly for them.
type cache[V any] struct {
	// what names the answer in messages.
	what  string
	fetch func(ctx context.Context, key string) (V, error)
	// keep is how long an answer is reused, and keepFailure how long a failure is.
	keep, keepFailure time.Duration

	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	value V
	err   error
	until time.Time
	// reportUntil is set for a failure that no caller has been given yet. Before
	// that time the next caller gets it, even if the entry has expired.
	reportUntil time.Time
}

// errLate is the cause of the error for an answer that is still on its way.
var errLate = errors.New("no answer yet")

// get returns the answer for key; beside an error, it is the last one known.
// Callers share a fetch, which goes on after their contexts end. An answer or a
// failure that comes too late for one snapshot is then there for the next.
func (c *cache[V]) get(ctx context.Context, key string) (V, error) {
	return c.getWith(ctx, key, func(ctx context.Context) (V, error) { return c.fetch(ctx, key) })
}

// getWith is get for an answer that cannot be fetched from its key alone.
func (c *cache[V]) getWith(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	last, now := c.entry(key), time.Now()
	if now.Before(last.until) || now.Before(last.reportUntil) {
		c.markReported(key)
		return last.value, last.err
	}
	if ctx.Err() == nil {
		flight := c.flights.DoChan(key, func() (any, error) { return c.refresh(ctx, key, fetch), nil })
		select {
		case result := <-flight:
			c.markReported(key)
			fresh := result.Val.(entry[V])
			return fresh.value, fresh.err
		case <-ctx.Done():
		}
	}
	return last.value, &providers.Error{Class: providers.Transient, Message: "AWS did not give " + c.what + " in time", Err: errors.Join(errLate, ctx.Err())}
}

func (c *cache[V]) refresh(ctx context.Context, key string, fetch func(context.Context) (V, error)) entry[V] {
	e := c.entry(key)
	if time.Now().Before(e.until) {
		return e
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	value, err := fetch(ctx)
	now := time.Now()
	if err == nil {
		e = entry[V]{value: value, until: now.Add(c.keep)}
	} else {
		e = entry[V]{value: e.value, err: failed(err), until: now.Add(c.keepFailure), reportUntil: now.Add(keepUnreported)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]entry[V]{}
	}
	c.entries[key] = e
	return e
}

func (c *cache[V]) entry(key string) entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key]
}

func (c *cache[V]) markReported(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries[key]; ok {
		e.reportUntil = time.Time{}
		c.entries[key] = e
	}
}

func (c *cache[V]) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
