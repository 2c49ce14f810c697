package store

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Memory is a back end that lasts as long as the process, for dry runs and
// simulations. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	kinds map[string]map[string][]byte
}

// Scan implements [Backend].
func (m *Memory) Scan(_ context.Context, kind, from string, visit func(key string, value []byte) error) error {
	m.mu.Lock()
	entries := maps.Clone(m.kinds[kind])
	m.mu.Unlock()
	keys := slices.Sorted(maps.Keys(entries))
	start, _ := slices.BinarySearch(keys, from)
	for _, key := range keys[start:] {
		if err := visit(key, entries[key]); err != nil {
			return err
		}
	}
	return nil
}

// Dump implements [Backend].
func (m *Memory) Dump(_ context.Context, visit func(Entry) error) error {
	var all []Entry
	m.mu.Lock()
	for _, kind := range slices.Sorted(maps.Keys(m.kinds)) {
		for _, key := range slices.Sorted(maps.Keys(m.kinds[kind])) {
			all = append(all, Entry{kind, key, m.kinds[kind][key]})
		}
	}
	m.mu.Unlock()
	for _, e := range all {
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// Write implements [Backend].
func (m *Memory) Write(_ context.Context, entries []Entry) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kinds == nil {
		m.kinds = map[string]map[string][]byte{}
	}
	for _, e := range entries {
		if m.kinds[e.Kind] == nil {
			m.kinds[e.Kind] = map[string][]byte{}
		}
		m.kinds[e.Kind][e.Key] = e.Value
		if e.Value == nil {
			delete(m.kinds[e.Kind], e.Key)
		}
	}
	return nil
}

// Close implements [Backend]. The entries stay, so that it can be opened again.
func (*Memory) Close() error { return nil }
