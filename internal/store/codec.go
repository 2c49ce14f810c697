package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ebroker-project/ebroker/internal/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/templates"
)

// encode lays out changes in the order of their commit. A record is JSON.
func encode(c fleet.Changes) ([]Entry, error) {
	var entries []Entry
	var controls []*fleet.Control
	if c.Put.Control != nil {
		controls = append(controls, c.Put.Control)
	}
	err := errors.Join(
		put(&entries, ledgerKind, c.Ledger, ledger.Stint.Key),
		put(&entries, fleet.ProviderKind, c.Put.Providers, func(p fleet.Provider) string { return p.Name }),
		put(&entries, fleet.TemplateKind, c.Put.Templates, (*templates.Template).Version),
		put(&entries, fleet.HoldKind, c.Put.Holds, func(h fleet.Hold) string { return h.Key() }),
		put(&entries, fleet.StrikesKind, c.Put.Strikes, func(s fleet.Strikes) string { return s.Key() }),
		put(&entries, fleet.ErrorKind, c.Put.Errors, func(e fleet.Error) string { return e.Key() }),
		put(&entries, fleet.SpendingKind, c.Put.Spending, func(s fleet.Spending) string { return s.Key() }),
		put(&entries, fleet.HostKind, c.Put.Hosts, (*fleet.Host).Key),
		put(&entries, fleet.LaunchKind, c.Put.Launches, func(l fleet.Launch) string { return l.Token }),
		put(&entries, fleet.ControlKind, controls, func(*fleet.Control) string { return string(fleet.ControlKind) }),
	)
	for _, ref := range c.Drop {
		entries = append(entries, Entry{Kind: string(ref.Kind), Key: ref.Key})
	}
	return entries, err
}

func put[Record any](entries *[]Entry, kind fleet.Kind, records []Record, key func(Record) string) error {
	for _, r := range records {
		value, err := json.Marshal(r)
		if err != nil {
			return fmt.Errorf("encoding %s %q: %w", kind, key(r), err)
		}
		*entries = append(*entries, Entry{string(kind), key(r), value})
	}
	return nil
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
	if err = json.Unmarshal(value, &r); err == nil && value[0] != '{' {
		err = errors.New("it is not an object")
	}
	if err != nil {
		return r, fmt.Errorf("%w: %s %q cannot be read: %w", ErrDamaged, kind, key, err)
	}
	return r, nil
}
