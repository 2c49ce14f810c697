// Package bolt keeps a store in one bbolt file, in a state folder.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ebroker-project/ebroker/internal/store"
)

// Backend is a bbolt file. Each kind of record has a bucket.
type Backend struct {
	db *bbolt.DB
	// lock keeps other processes out of the folder.
	lock io.Closer
}

// openFile opens a file that the caller has locked, or creates it.
func openFile(path string, readOnly bool) (b *Backend, err error) {
	err = guard(func() error {
		// bbolt's own lock is in the way only where someone else reads the file.
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, FreelistType: bbolt.FreelistMapType})
		b = &Backend{db: db}
		return err
	})
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
		err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = fmt.Errorf("the store is locked: %w", ErrInUse)
	}
	return b, err
}

// guard turns bbolt's answer to a damaged file, a panic or a fault in its
// mapped memory, into an error.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", store.ErrDamaged, cause)
		}
	}()
	return f()
}

// Scan implements [store.Backend].
func (b *Backend) Scan(_ context.Context, kind, from string, visit func(key string, value []byte) error) error {
	return guard(func() error {
		defer b.release()
		return b.db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket([]byte(kind))
			if bucket == nil {
				return nil
			}
			c := bucket.Cursor()
			for key, value := c.Seek([]byte(from)); key != nil; key, value = c.Next() {
				if err := visit(string(key), value); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Write implements [store.Backend], in one transaction.
func (b *Backend) Write(_ context.Context, entries []store.Entry) error {
	return guard(func() error {
		defer b.release()
		return b.db.Update(func(tx *bbolt.Tx) error {
			for _, e := range sorted(entries) {
				bucket, err := tx.CreateBucketIfNotExists([]byte(e.Kind))
				switch {
				case err != nil:
				case e.Value == nil:
					err = bucket.Delete([]byte(e.Key))
				default:
					err = bucket.Put([]byte(e.Key), e.Value)
				}
				if err != nil {
					return fmt.Errorf("writing %s %q: %w", e.Kind, e.Key, err)
				}
			}
			return nil
		})
	})
}

// sorted orders entries by key, since bbolt takes quadratic time over many
// that come at random in one transaction. Those with one key keep their order.
func sorted(entries []store.Entry) []store.Entry {
	return slices.SortedStableFunc(slices.Values(entries), func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) })
}

// Close implements [store.Backend], and lets another process in.
func (b *Backend) Close() error {
	err := b.db.Close()
	if b.lock != nil {
		err = errors.Join(err, b.lock.Close())
	}
	return err
}
