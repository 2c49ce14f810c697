package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

func (a answers) cost(ctx context.Context, q request) (api.Cost, error) {
	info, err := a.backend.Info(ctx)
	if err != nil {
		return api.Cost{}, err
	}
	now := time.Now()
	period := ledger.Span{From: q.Since, To: cmp.Or(q.Until, now)}.Within(ledger.Span{To: now})
	if period.From.IsZero() {
		period.From = ledger.Month(period.To.Add(-1).Local()).From
	}
	if period.From.After(period.To) {
		return api.Cost{}, refuse(http.StatusBadRequest, "the period begins at %s, after its end at %s",
			period.From.Format(time.RFC3339), period.To.Format(time.RFC3339))
	}
	bill, found := ledger.NewBill(period, q.By), false
	err = a.backend.Ledger(ctx, period.From, func(s ledger.Stint) error {
		if q.Covers(s.Provider) {
			bill.Add(s)
			found = true
		}
		return nil
	})
	if err == nil && !found {
		err = a.checkProvider(ctx, q.Provider)
	}
	cost := api.Cost{
		Span:  ledger.Span{From: period.From.UTC(), To: period.To.UTC()},
		Lines: bill.Lines(), Total: bill.Total(), Note: strings.TrimSpace(api.CostCaveat + " " + info.CostNote),
	}
	if period.From.Before(info.LedgerSince) {
		cost.LedgerSince = info.LedgerSince
	}
	return cost, err
}

// ledger streams, so its limit is on each write and not on the whole answer.
func (a answers) ledger(w http.ResponseWriter, r *http.Request) {
	q, err := readRequest(w, r)
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	lines, control := json.NewEncoder(w), http.NewResponseController(w)
	write := func(line api.LedgerLine) error {
		_ = control.SetWriteDeadline(time.Now().Add(writeLimit)) // failing that, the server's own holds
		line.Origin = originOf(w)
		return lines.Encode(line)
	}
	var last api.LedgerLine
	if err := a.backend.Ledger(r.Context(), q.Since, func(s ledger.Stint) error { return write(api.LedgerLine{Stint: &s}) }); err != nil {
		last.Failure = cmp.Or(cutShort(err), err.Error())
	}
	_ = write(last) // a caller that has gone needs no answer
}
