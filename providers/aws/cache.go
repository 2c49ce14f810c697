package aws

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ebroker-project/ebroker/providers"
)

// fetchTimeout ends a fetch that nobody is waiting for any longer.
const fetchTimeout = time.Minute

// cache keeps answers that change slowly.
type cache[V any] struct {
	// what names the answer in messages.
	what  string
	fetch func(ctx context.Context, key string) (V, error)
	// keep is how long an answer stands, and keepFailure how long a failure does.
	keep, keepFailure time.Duration

	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	value V
	err   error
	until time.Time
	// unheard marks a failure that came after its callers had given up.
	unheard bool
}

// errLate is the cause of the error for an answer that is still on its way.
var errLate = errors.New("no answer yet")

// get returns the answer for key; beside an error, it is the last one known.
// Callers share a fetch. It outlives their patience, so that an answer that is
// too slow for one snapshot is there for the next, and so is a failure.
func (c *cache[V]) get(ctx context.Context, key string) (V, error) {
	return c.getWith(ctx, key, func(ctx context.Context) (V, error) { return c.fetch(ctx, key) })
}

// getWith is get for an answer that cannot be fetched from its key alone.
func (c *cache[V]) getWith(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	last := c.hear(key)
	if last.unheard || time.Now().Before(last.until) {
		return last.value, last.err
	}
	if ctx.Err() == nil {
		flight := c.flights.DoChan(key, func() (any, error) { return c.refresh(ctx, key, fetch), nil })
		select {
		case result := <-flight:
			c.hear(key)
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
	if value, err := fetch(ctx); err == nil {
		e = entry[V]{value: value, until: time.Now().Add(c.keep)}
	} else {
		e.err, e.until, e.unheard = failed(err), time.Now().Add(c.keepFailure), true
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

// hear returns an entry as it stood, and marks it heard.
func (c *cache[V]) hear(key string) entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e.unheard {
		heard := e
		heard.unheard = false
		c.entries[key] = heard
	}
	return e
}

func (c *cache[V]) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
