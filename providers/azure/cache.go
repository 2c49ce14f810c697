package azure

import (
	"context"
	"sync"
	"time"
)

// cache keeps slow-changing facts. Callers that want the same fact at once
// share one reading of it. Failures are not kept.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]*cached[V]
}

type cached[V any] struct {
	busy    chan struct{} // a lock whose wait ends with the context
	value   V
	expires time.Time
}

func (c *cache[V]) get(ctx context.Context, key string, life time.Duration, read func() (V, error)) (V, error) {
	e := c.entry(key)
	var none V
	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if !time.Now().Before(e.expires) {
		v, err := read()
		if err != nil {
			return none, err
		}
		e.value, e.expires = v, time.Now().Add(life)
	}
	return e.value, nil
}

func (c *cache[V]) entry(key string) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*cached[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &cached[V]{busy: make(chan struct{}, 1)}
	}
	return c.entries[key]
}
