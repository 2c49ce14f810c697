// Package store keeps a fleet's records, in one format on any back end.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/fleet"
)

// Format is the version of what this program writes. It changes only when an
// earlier program would misread the records.
const Format = 1

// Backend is an ordered map that one process has to itself.
type Backend interface {
	// Scan visits a kind's entries in order of key, from a key on. A value is
	// valid only during its visit.
	Scan(ctx context.Context, kind, from string, visit func(key string, value []byte) error) error
	// Write applies entries in order, and returns once they are durable. After
	// an error, any prefix of them may have been applied.
	Write(ctx context.Context, entries []Entry) error
	Close() error
}

// Entry is a record to write or, with a nil Value, to delete.
type Entry struct {
	Kind, Key string
	Value     []byte
}

// ErrDamaged is wrapped by the error of a store that can never be read whole.
var ErrDamaged = errors.New("the store is damaged")

// The store's own records.
const (
	metaKind  = "meta"
	formatKey = "format"
	ownerKey  = "owner"
)

// Store is a back end of a format that this program knows.
type Store struct {
	backend Backend
	owner   string
}

// Open checks a back end's format, and gives an empty one its format and owner
// ID. One that it refuses is left untouched, and open.
func Open(ctx context.Context, backend Backend, owner string) (*Store, error) {
	meta := map[string]string{}
	err := backend.Scan(ctx, metaKind, "", func(key string, value []byte) error {
		meta[key] = string(value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if _, stamped := meta[formatKey]; !stamped {
		return &Store{backend, owner}, backend.Write(ctx, []Entry{
			{metaKind, ownerKey, []byte(owner)},
			{metaKind, formatKey, []byte(strconv.Itoa(Format))},
		})
	}
	switch format, err := strconv.Atoi(meta[formatKey]); {
	case err != nil || format < 1:
		return nil, fmt.Errorf("%w: its format is %q", ErrDamaged, meta[formatKey])
	case format > Format:
		return nil, fmt.Errorf("the store has format %d, and this ebrokerd reads up to format %d; run the newer ebrokerd that wrote it", format, Format)
	case meta[ownerKey] == "":
		return nil, fmt.Errorf("%w: it has no owner ID", ErrDamaged)
	}
	return &Store{backend, meta[ownerKey]}, nil
}

// Owner is the ID with which the instances of this store are tagged.
func (s *Store) Owner() string { return s.owner }

// Load reads all the records.
func (s *Store) Load(ctx context.Context) (r fleet.Records, err error) {
	var controls []*fleet.Control
	err = errors.Join(
		load(ctx, s, fleet.ProviderKind, &r.Providers),
		load(ctx, s, fleet.TemplateKind, &r.Templates),
		load(ctx, s, fleet.HoldKind, &r.Holds),
		load(ctx, s, fleet.StrikesKind, &r.Strikes),
		load(ctx, s, fleet.ErrorKind, &r.Errors),
		load(ctx, s, fleet.SpendingKind, &r.Spending),
		load(ctx, s, fleet.HostKind, &r.Hosts),
		load(ctx, s, fleet.LaunchKind, &r.Launches),
		load(ctx, s, fleet.ControlKind, &controls),
	)
	if len(controls) > 0 {
		r.Control = controls[0]
	}
	return r, err
}

// Commit makes a step's changes durable. After an error, act on none of them
// and load again.
func (s *Store) Commit(ctx context.Context, c fleet.Changes) error {
	if c.Empty() {
		return nil
	}
	entries, err := encode(c)
	if err != nil {
		return err
	}
	return s.backend.Write(ctx, entries)
}

// Close closes the back end.
func (s *Store) Close() error { return s.backend.Close() }
