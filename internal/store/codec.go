package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/templates"
)

// batch is how many entries are written at a time, so that a large commit or
// copy is never in memory whole.
const batch = 5000

// writer writes entries in order, and nothing after its first failure.
type writer struct {
	ctx     context.Context
	backend Backend
	entries []Entry
	err     error
}

func (w *writer) add(e Entry) {
	w.entries = append(w.entries, e)
	if len(w.entries) == batch {
		_ = w.flush() // the last flush tells
	}
}

func (w *writer) flush() error {
	if w.err == nil && len(w.entries) > 0 {
		w.err = w.backend.Write(w.ctx, w.entries)
	}
	w.entries = nil
	return w.err
}

// encode lays out changes in the order of their commit. A record is JSON.
func encode(w *writer, c fleet.Changes) {
	put(w, ledgerKind, c.Ledger, ledger.Stint.Key)
	put(w, fleet.ProviderKind, c.Put.Providers, func(p fleet.Provider) string { return p.Name })
	put(w, fleet.TemplateKind, c.Put.Templates, (*templates.Template).Version)
	put(w, fleet.HoldKind, c.Put.Holds, func(h fleet.Hold) string { return h.Key() })
	put(w, fleet.StrikesKind, c.Put.Strikes, func(s fleet.Strikes) string { return s.Key() })
	put(w, fleet.ErrorKind, c.Put.Errors, func(e fleet.Error) string { return e.Key() })
	put(w, fleet.SpendingKind, c.Put.Spending, func(s fleet.Spending) string { return s.Key() })
	put(w, fleet.HostKind, byKey(c.Put.Hosts), (*fleet.Host).Key)
	put(w, fleet.LaunchKind, c.Put.Launches, func(l fleet.Launch) string { return l.Token })
	if c.Put.Control != nil {
		put(w, fleet.ControlKind, []*fleet.Control{c.Put.Control}, func(*fleet.Control) string { return string(fleet.ControlKind) })
	}
	for _, ref := range c.Drop {
		w.add(Entry{Kind: string(ref.Kind), Key: ref.Key})
	}
}

// byKey orders hosts, or every batch of a large commit would rewrite nearly
// every page of a B-tree. The removed come last, since one may have left its
// closure to a live host of its name.
func byKey(hosts []*fleet.Host) []*fleet.Host {
	rank := func(h *fleet.Host) int {
		if h.Removed {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(hosts), func(a, b *fleet.Host) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Instance.ID, b.Instance.ID))
	})
}

func put[Record any](w *writer, kind fleet.Kind, records []Record, key func(Record) string) {
	for _, r := range records {
		value, err := json.Marshal(r)
		if err != nil && w.err == nil {
			w.err = fmt.Errorf("encoding %s %q: %w", kind, key(r), err)
		}
		w.add(Entry{string(kind), key(r), value})
	}
}

func load[Record any](ctx context.Context, s *Store, kind fleet.Kind, into *[]Record) error {
	return s.backend.Scan(ctx, string(kind), "", func(key string, value []byte) error {
		r, err := decode[Record](kind, key, value)
		if err == nil {
			*into = append(*into, r)
		}
		return err
	})
}

func decode[Record any](kind fleet.Kind, key string, value []byte) (r Record, err error) {
	err = json.Unmarshal(value, &r)
	if err == nil && value[0] != '{' {
		err = errors.New("it is not an object")
	}
	if err != nil {
		return r, fmt.Errorf("%w: %s %q cannot be read: %w", ErrDamaged, kind, key, err)
	}
	return r, nil
}
