package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

const ledgerKind fleet.Kind = "ledger"

// ledgerPage is how many stints are read, or deleted, at a time.
const ledgerPage = 1000

// errEnough ends a scan early.
var errEnough = errors.New("enough")

// Ledger visits the stints that ended in a period, in order of their ends. A
// slow visitor holds up no commit.
func (s *Store) Ledger(ctx context.Context, period ledger.Span, visit func(ledger.Stint) error) error {
	for from, more := ledger.KeyAt(period.From), true; more; {
		var page []ledger.Stint
		err := s.scanLedger(ctx, from, period.To, func(key string, value []byte) error {
			stint, err := ledgerTable.decode(key, value)
			if err != nil {
				err = fmt.Errorf("%w: %s %q cannot be read: %w", ErrDamaged, ledgerKind, key, err)
			}
			page, from = append(page, stint), key+"\x00"
			return err
		})
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(page[i])
		}
		if err != nil {
			return err
		}
		more = len(page) == ledgerPage
	}
	return nil
}

// Prune deletes the stints that ended before a time.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for {
		var old []Entry
		err := s.scanLedger(ctx, "", before, func(key string, _ []byte) error {
			old = append(old, Entry{Kind: string(ledgerKind), Key: key})
			return nil
		})
		if err != nil || len(old) == 0 {
			return err
		}
		if err := s.backend.Write(ctx, old); err != nil {
			return err
		}
	}
}

// scanLedger visits one page.
func (s *Store) scanLedger(ctx context.Context, from string, before time.Time, visit func(key string, value []byte) error) error {
	end, seen := ledger.KeyAt(before), 0
	err := s.backend.Scan(ctx, string(ledgerKind), from, func(key string, value []byte) error {
		seen++
		if seen > ledgerPage || key >= end {
			return errEnough
		}
		return visit(key, value)
	})
	if errors.Is(err, errEnough) {
		return ctx.Err()
	}
	return err
}
