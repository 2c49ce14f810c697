package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// ErrOccupied is the error of a copy onto a store that has been used.
var ErrOccupied = errors.New("there is a store there already")

// Copy makes one back end hold just what another does, and returns how many
// records that is. Unless replace is set, it must never have held a store. The
// format is written last, so that a copy which was cut short can be repeated.
func Copy(ctx context.Context, from, to Backend, replace bool) (records int, err error) {
	source, err := readMeta(ctx, from)
	if err != nil {
		return 0, err
	}
	if source[formatKey] == "" {
		return 0, errors.New("there is no store to copy")
	}
	if target, err := readMeta(ctx, to); err != nil {
		return 0, err
	} else if target[formatKey] != "" && !replace {
		return 0, ErrOccupied
	}

	stale := []Entry{{Kind: metaKind, Key: formatKey}}
	err = to.Dump(ctx, func(e Entry) error {
		stale = append(stale, Entry{Kind: e.Kind, Key: e.Key})
		return nil
	})
	if err == nil {
		err = to.Write(ctx, stale)
	}
	if err != nil {
		return 0, err
	}

	w := &writer{ctx: ctx, backend: to}
	err = from.Dump(ctx, func(e Entry) error {
		if e.Kind != metaKind || e.Key != formatKey {
			records++
			w.add(Entry{e.Kind, e.Key, bytes.Clone(e.Value)})
		}
		return w.err
	})
	if err != nil {
		return 0, fmt.Errorf("copying: %w", err)
	}
	w.add(Entry{metaKind, formatKey, []byte(source[formatKey])})
	return records, w.flush()
}

// CopyTo makes an empty back end hold the store as it is at one moment.
func (s *Store) CopyTo(ctx context.Context, to Backend) (records int, err error) {
	return Copy(ctx, s.backend, to, false)
}

// Peek gives a back end's owner ID and records, whatever its format, and changes
// nothing in it. Both are zero for one that has never held a store.
func Peek(ctx context.Context, b Backend) (owner string, records fleet.Records, err error) {
	owner, err = OwnerIn(ctx, b)
	if err != nil || owner == "" {
		return "", records, err
	}
	scratch := &Memory{}
	if _, err := Copy(ctx, b, scratch, false); err != nil {
		return "", records, err
	}
	if err := Upgrade(ctx, scratch, func(int) error { return nil }); err != nil {
		return "", records, err
	}
	s, err := Open(ctx, scratch, owner)
	if err != nil {
		return "", records, err
	}
	records, err = s.Load(ctx)
	return owner, records, err
}
