package google

import (
	"context"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// cache keeps facts that change slowly. A failure is never kept, and callers
// that want the same fact at once share one call.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	inUse chan struct{} // a lock that a context can give up on
	value V
	until time.Time
}

func (c *cache[K, V]) get(ctx context.Context, key K, keep time.Duration, fetch func() (V, *providers.Error)) (V, *providers.Error) {
	e := c.entry(key)
	var zero V
	select {
	case e.inUse <- struct{}{}:
		defer func() { <-e.inUse }()
	case <-ctx.Done():
		return zero, providers.AsError(ctx.Err())
	}
	if time.Now().Before(e.until) {
		return e.value, nil
	}
	value, err := fetch()
	if err != nil {
		return zero, err
	}
	e.value, e.until = value, time.Now().Add(keep)
	return value, nil
}

func (c *cache[K, V]) entry(key K) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]*entry[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry[V]{inUse: make(chan struct{}, 1)}
	}
	return c.entries[key]
}
