package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// CostCaveat goes with every cost.
const CostCaveat = "Estimates for compute alone, from each host's price at its launch. Disks, network, licences, taxes and discounts are not counted."

// Cost is the spending of a period, and the rate now.
type Cost struct {
	Origin
	ledger.Span
	// LedgerSince is set where the period begins before the ledger does.
	LedgerSince time.Time     `json:"ledgerSince,omitzero"`
	Lines       []ledger.Line `json:"lines"`
	Total       ledger.Line   `json:"total"`
	// Note is the [CostCaveat].
	Note string `json:"note"`
}

// LedgerLine is one of the JSON values that answer [PathLedger]. All but the
// last have a stint, so an answer that was cut off is known for that.
type LedgerLine struct {
	Origin
	Stint *ledger.Stint `json:"stint,omitempty"`
	// Failure says why the rest of the ledger could not be read.
	Failure string `json:"error,omitempty"`
}

func dimensions(by *ledger.Grouping) map[string]*bool {
	return map[string]*bool{"account": &by.Account, "provider": &by.Provider, "template": &by.Template}
}

// ParseGrouping reads a list such as "account,template", as [ParseSections] does.
func ParseGrouping(list string) (by ledger.Grouping, err error) {
	for word := range words(list) {
		wanted, known := dimensions(&by)[strings.TrimSuffix(strings.ToLower(word), "s")]
		if !known {
			return by, fmt.Errorf("costs cannot be told apart by %q; choose from account, provider and template", word)
		}
		*wanted = true
	}
	return by, nil
}

// Cost has the daemon sum its ledger. The period is by default this month so
// far, by the daemon's calendar.
func (c *Client) Cost(ctx context.Context, q Query) (Cost, error) {
	return get[Cost](ctx, c, PathCost, q)
}

// Ledger visits the stints that ended at a time or later, and then the open
// ones. It may take any time, so long as the daemon does not fall silent.
func (c *Client) Ledger(ctx context.Context, since time.Time, visit func(ledger.Stint) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(callLimit, func() { cancel(fmt.Errorf("it was silent for %s", callLimit)) })
	defer silence.Stop()
	body, err := c.send(ctx, http.MethodGet, PathLedger, Query{Since: since}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; silence.Reset(callLimit) {
		var line LedgerLine
		switch err := lines.Decode(&line); {
		case err != nil:
			return c.unreadable(err)
		case line.Failure != "":
			return &Failure{line.Origin, line.Failure}
		case line.Stint == nil:
			return nil
		}
		if err := visit(*line.Stint); err != nil {
			return err
		}
	}
}
