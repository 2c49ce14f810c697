package core_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

// priced is a site with one template, of one slot at 1 an hour.
func priced(b config.Budget) *config.Config {
	t := template("a", "one", 0, 50, 1)
	t.Price = new(1.0)
	cfg := site(t)
	cfg.Policies = []config.Policy{{Name: "all", Budget: b}}
	return cfg
}

func (w *world) stints() (all []ledger.Stint) {
	err := w.store.Ledger(context.Background(), ledger.Span{To: w.now.Add(1)}, func(s ledger.Stint) error {
		all = append(all, s)
		return nil
	})
	if err != nil {
		w.t.Fatalf("reading the ledger: %v", err)
	}
	return all
}

func (w *world) paid() (sum ledger.Split) {
	for _, s := range w.stints() {
		split := s.During(s.Span)
		sum = ledger.Split{Booting: sum.Booting + split.Booting, Busy: sum.Busy + split.Busy, Idle: sum.Idle + split.Idle}
	}
	return sum
}

func TestTheLedgerSplitsAHostsLife(t *testing.T) {
	w := started(t, priced(config.Budget{}))
	w.submit(scheduler.Job{}, 20*time.Minute)
	w.run(10 * time.Minute)
	w.start()
	w.run(time.Hour)
	// The cloud shows it gone a second after the terminate.
	if diff := cmp.Diff(ledger.Split{Booting: time.Minute, Busy: 20 * time.Minute, Idle: 5*time.Minute + time.Second}, w.paid()); diff != "" {
		t.Error(diff)
	}
	if s := w.stints(); len(s) != 1 || s[0].Name != "a-1" || s[0].InstanceID != "i-a1" || *s[0].Price != 1 {
		t.Errorf("the ledger has %+v", s)
	}
}

func TestAHostThatWorksVeryOftenKeepsASmallRecord(t *testing.T) {
	w := started(t, priced(config.Budget{}))
	for range 100 {
		w.submit(scheduler.Job{}, time.Minute)
		w.run(3*time.Minute - time.Second)
		w.pass(time.Second) // the next job comes just before an observation
		if spans := len(w.core.View().Hosts[0].Usage.Busy); spans > 32 {
			t.Fatalf("its record has %d spans", spans)
		}
	}
	w.run(time.Hour)
	if paid, stints := w.paid(), w.stints(); paid.Busy != 100*time.Minute || paid.Total() != stints[len(stints)-1].To.Sub(epoch) {
		t.Errorf("paid for %+v in %d stints", paid, len(stints))
	}
}

func TestAnHourlyCeilingCountsHostsOnTheirWay(t *testing.T) {
	w := started(t, priced(config.Budget{PerHour: new(3.5)}))
	w.submit(scheduler.Job{Count: 10}, time.Hour)
	w.run(30 * time.Second)
	w.start()
	w.run(10 * time.Minute)
	w.wantStates("allocated allocated allocated")
	w.wantWhy("1", "a/one would pass the budget of 3.50 an hour in policy all")
	w.wantErrors("BudgetWarning")

	w.configure(priced(config.Budget{PerHour: new(2.0)}))
	w.run(time.Minute)
	w.wantStates("allocated allocated draining")
}

func TestASpentBudgetDrainsHostsAndKillsNoJob(t *testing.T) {
	w := started(t, priced(config.Budget{PerDay: new(10.0)}))
	w.submit(scheduler.Job{Count: 2}, 8*time.Hour)
	w.run(4*time.Hour - time.Minute)
	w.wantErrors()
	w.run(2 * time.Minute)
	w.wantErrors("BudgetWarning")

	w.start()
	w.run(time.Hour)
	w.wantErrors("BudgetWarning", "BudgetSpent")
	w.wantStates("draining draining")
	w.submit(scheduler.Job{}, time.Minute)

	w.run(10 * time.Hour)
	w.start() // what ended hosts cost is remembered too
	w.run(time.Minute)
	w.wantStates("")
	w.wantWhy("2", "a/one would pass the budget of 10.00 for today in policy all, of which 16.03 is spent")
	if next := w.core.NextTimer(); !next.Equal(epoch.Add(24 * time.Hour)) {
		t.Errorf("nothing is expected until %v, and the day ends before", next)
	}

	w.run(10 * time.Hour)
	w.wantFinished(3)
	w.wantErrors("BudgetWarning", "BudgetSpent")
}

func TestTheLastOfABudgetBuysOnlyWhatItCanKeep(t *testing.T) {
	w := started(t, priced(config.Budget{PerMonth: new(4.2)}))
	w.submit(scheduler.Job{Count: 40}, 10*time.Minute)
	w.run(3 * 24 * time.Hour)
	if spent := w.paid().Total().Hours(); w.cloud("a").made > 5 || math.Abs(spent-4.2) > 0.7 {
		t.Errorf("%d hosts cost %.2f", w.cloud("a").made, spent)
	}
}

func TestARaisedBudgetReopensItsHosts(t *testing.T) {
	w := started(t, priced(config.Budget{PerDay: new(2.0)}))
	w.submit(scheduler.Job{}, 8*time.Hour)
	w.run(3 * time.Hour)
	w.wantStates("draining")
	w.configure(priced(config.Budget{PerDay: new(20.0)}))
	w.run(time.Minute)
	w.wantStates("allocated")
	if status := w.queue.Observe(w.now).Hosts[0].Status; status != scheduler.OK {
		t.Errorf("the host is %s", status)
	}
}

func TestWarmHostsAreKeptWithinTheirWindow(t *testing.T) {
	cfg := priced(config.Budget{})
	window, _ := templates.ParseWindow("Mon 1-3")
	cfg.Templates[0].Idling = templates.Idling{Min: 2, Account: config.DefaultAccount, Windows: []templates.Window{window}}
	w := started(t, cfg)
	w.run(59 * time.Minute)
	w.wantStates("")
	w.run(time.Hour)
	w.wantStates("allocated allocated")

	w.submit(scheduler.Job{}, 10*time.Minute)
	w.run(5 * time.Minute)
	w.wantStates("allocated allocated allocated")
	w.run(30 * time.Minute)
	w.wantStates("allocated allocated")

	w.run(time.Hour)
	w.wantStates("")
	w.wantErrors()
	if made := w.cloud("a").made; made != 3 {
		t.Errorf("%d hosts were bought", made)
	}
}

func TestWhenAnIdleHostGoes(t *testing.T) {
	for name, c := range map[string]struct {
		own    *time.Duration
		period time.Duration
		want   time.Duration
	}{
		"after the cluster's idle time":    {want: 16 * time.Minute},
		"after its template's":             {own: new(time.Minute), want: 12 * time.Minute},
		"near the end of a billing period": {period: time.Hour, want: 55 * time.Minute},
		"of the second, if need be":        {own: new(50 * time.Minute), period: time.Hour, want: 115 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := priced(config.Budget{})
			cfg.Templates[0].Idling.Time, cfg.Providers[0].BillingPeriod = c.own, c.period
			w := started(t, cfg)
			w.submit(scheduler.Job{}, 10*time.Minute)
			w.run(11*time.Minute + 30*time.Second)
			w.run(c.want - time.Second - w.now.Sub(epoch))
			w.wantStates("allocated")
			w.run(time.Second)
			if !slices.ContainsFunc(w.core.View().Hosts, func(h fleet.Seen) bool { return h.State == fleet.Returning }) {
				t.Errorf("it has not gone after %v", c.want)
			}
		})
	}
}
