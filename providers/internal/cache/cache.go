// Package cache keeps what a cloud has said about things that change slowly.
package cache

import (
	"context"
	"sync"
	"time"
)

// Cache holds a value for each key until it expires. The zero Cache is empty
// and ready, and is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	// lock is a channel so that a wait for it can end with a context.
	lock    chan struct{}
	value   V
	expires time.Time
}

// Get returns the value for key. If there is none, or it has expired, Get calls
// fetch and keeps its result for ttl. An error is never kept.
//
// Callers with the same key take turns, so one successful fetch serves them all.
// A caller whose context ends while it waits gets the context's error.
func (c *Cache[K, V]) Get(ctx context.Context, key K, ttl time.Duration, fetch func() (V, error)) (V, error) {
	e := c.entry(key)
	var zero V
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return zero, ctx.Err()
	}
	if time.Now().Before(e.expires) {
		return e.value, nil
	}
	value, err := fetch()
	if err != nil {
		return zero, err
	}
	e.value, e.expires = value, time.Now().Add(ttl)
	return value, nil
}

func (c *Cache[K, V]) entry(key K) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]*entry[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry[V]{lock: make(chan struct{}, 1)}
	}
	return c.entries[key]
}
