package status

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

func TestEachStintCountsOnceWhereverACallWasKilled(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	stint := func(id string, to time.Time) []ledger.Stint {
		return []ledger.Stint{{InstanceID: id, Span: ledger.Span{From: now.AddDate(-1, 0, 0), To: to}}}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(Enter(dir, stint("expired", now.AddDate(0, -6, 0)), time.Time{}))
	must(os.WriteFile(filepath.Join(dir, ledgerFile(now)), []byte(`{"instanceId": "to`), 0o644))
	for _, id := range []string{"torn", "twice", "twice", "unpublished"} {
		must(Enter(dir, stint(id, now), now.AddDate(0, -3, 0)))
	}
	b := Backend{&Status{dirs: []string{dir}, Running: append(stint("unpublished", now), stint("running", now)...)}}
	var got []string
	must(b.Ledger(t.Context(), time.Time{}, func(s ledger.Stint) error {
		if s.Open != (s.InstanceID == "running") {
			t.Errorf("%s is open: %v", s.InstanceID, s.Open)
		}
		got = append(got, s.InstanceID)
		return nil
	}))
	if want := []string{"torn", "twice", "unpublished", "running"}; !slices.Equal(got, want) {
		t.Errorf("the ledger has %v, want %v", got, want)
	}
}
