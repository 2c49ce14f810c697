package broker

import (
	"context"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

// Ledger visits the stints that ended at a time or later, and then the open
// ones of the hosts that run now.
func (b *Broker) Ledger(ctx context.Context, since time.Time, visit func(ledger.Stint) error) error {
	v, err := b.current(ctx)
	if err != nil {
		return err
	}
	// What ends during the scan is still open in the view.
	if err := v.store.Ledger(ctx, ledger.Span{From: since, To: v.At.Add(1)}, visit); err != nil {
		return err
	}
	now := time.Now()
	for _, h := range v.Hosts {
		if h.State == fleet.Done {
			continue
		}
		stint := h.Stint(now)
		stint.Open = true
		if err := visit(stint); err != nil {
			return err
		}
	}
	return nil
}
