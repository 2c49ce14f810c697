package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

func TestACostIsThisMonthsUnlessTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(40 * 24 * time.Hour)
		now, month := time.Now(), ledger.Month(time.Now())
		b := bench{fakeBackend: fakeBackend{
			info:   api.Info{Providers: []string{"aws"}, LedgerSince: month.From},
			stints: []ledger.Stint{{Provider: "gone", Price: new(2.0), Span: ledger.Span{From: month.From.Add(-time.Hour), To: month.From.Add(3 * time.Hour)}}},
		}}
		got := get[api.Cost](t, &b, "/v1/cost?until=2030-01-01T00:00:00Z&provider=gone")
		same(t, got.Span, ledger.Span{From: month.From, To: now})
		same(t, *got.Total.Total.Cost, 6.0)
		same(t, got.LedgerSince, time.Time{})

		got = get[api.Cost](t, &b, "/v1/cost?until="+month.From.UTC().Format(time.RFC3339))
		same(t, got.Span, ledger.Month(month.From.Add(-time.Hour)))
		same(t, *got.Total.Total.Cost, 2.0)
		same(t, got.LedgerSince, month.From)

		b.expect(t, "GET /v1/cost?provider=aws", "", http.StatusOK, `"lines":[]`)
		b.expect(t, "GET /v1/cost?provider=asw", "", http.StatusNotFound, "choose from: aws")
		b.expect(t, "GET /v1/cost?since=2030-01-01T00:00:00Z", "", http.StatusBadRequest, "after its end")
	})
}

func TestALedgerArrivesWholeOrFails(t *testing.T) {
	var stints []ledger.Stint
	for i := range 5000 {
		stints = append(stints, ledger.Stint{InstanceID: strconv.Itoa(i)})
	}
	for want, outcome := range map[string]func(context.Context) error{
		"":               nil,
		"a page is lost": func(context.Context) error { return errors.New("a page is lost") },
		"cut off":        func(context.Context) error { panic(http.ErrAbortHandler) },
	} {
		socket := filepath.Join(t.TempDir(), "s")
		listener, err := Listen(socket)
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() {
			_ = Serve(ctx, listener, &fakeBackend{stints: stints, outcome: outcome}, slog.New(slog.DiscardHandler))
		})

		var got []ledger.Stint
		err = api.NewClient(socket).Ledger(ctx, time.Time{}, func(s ledger.Stint) error { got = append(got, s); return nil })
		stop()
		serving.Wait()
		if (err == nil) != (want == "") || (want == "a page is lost" && err.Error() != want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
		if err == nil {
			same(t, got, stints)
		}
	}
}
