package store

import (
	"cmp"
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

// SetAsideError ends a visit of the ledger that has given all but some damaged stints.
type SetAsideError struct{ Stints []fleet.Damaged }

func (e *SetAsideError) Error() string {
	return fmt.Sprintf("%d entries of the ledger, %.100q among them, cannot be used and are set aside, so their cost is not counted: %s",
		len(e.Stints), e.Stints[0].Key, e.Stints[0].Why)
}

// Ledger visits the stints that ended in a period, in order of their ends. A
// slow visitor holds up no commit. Any that is damaged is set aside, and the
// visit then ends with a [*SetAsideError].
func (s *Store) Ledger(ctx context.Context, period ledger.Span, visit func(ledger.Stint) error) error {
	var damaged []fleet.Damaged
	for from, seen := ledger.KeyAt(period.From), ledgerPage; seen == ledgerPage; {
		var page []ledger.Stint
		seen = 0
		err := s.scanLedger(ctx, from, period.To, func(key string, value []byte) error {
			ledgerTable.take(key, value, &page, &damaged)
			from = key + "\x00"
			seen++
			return nil
		})
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(page[i])
		}
		if err != nil {
			return err
		}
	}
	if damaged == nil {
		return nil
	}
	return cmp.Or(s.Commit(ctx, fleet.Changes{SetAside: damaged}), error(&SetAsideError{damaged}))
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
