package store

import (
	"bytes"
	"context"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// notesKind is one record, which belongs to whatever drives the fleet.
const notesKind = "notes"

// Notes gives what [Store.CommitNoted] last kept, or nil.
func (s *Store) Notes(ctx context.Context) (notes []byte, err error) {
	err = s.backend.Scan(ctx, notesKind, "", func(_ string, value []byte) error {
		notes = bytes.Clone(value)
		return nil
	})
	return notes, err
}

// CommitNoted is [Store.Commit], with notes that are durable no later than any of the changes.
func (s *Store) CommitNoted(ctx context.Context, notes []byte, c fleet.Changes) error {
	w := &writer{ctx: ctx, backend: s.backend}
	w.add(Entry{notesKind, notesKind, notes})
	encode(w, c)
	return w.flush()
}
