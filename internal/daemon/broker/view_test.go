package broker

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/money"
)

// showing returns a broker whose view has a host in each state given, dealt out among some templates.
func showing(templates int, states ...fleet.State) *Broker {
	v := &fleet.View{Launches: []fleet.Expected{{Consumer: fleet.Consumer{Provider: "aws", TemplateID: "0"}, Hosts: 5}}}
	for i, state := range states {
		v.Hosts = append(v.Hosts, fleet.Seen{Host: &fleet.Host{Provider: "aws", TemplateID: strconv.Itoa(i % templates), State: state}})
	}
	b := &Broker{ready: make(chan struct{})}
	b.view.Store(&view{View: v})
	close(b.ready)
	return b
}

func TestASummaryIsBuiltWithoutTheOtherSections(t *testing.T) {
	b := showing(2, fleet.Booting, fleet.Allocated, fleet.Draining, fleet.Allocated, fleet.Returning, fleet.Done)
	got, err := b.View(t.Context(), api.Summary)
	want := api.View{Summary: []api.Census{
		{Provider: "aws", TemplateID: "0", Launching: 5, Booting: 1, Draining: 1, Returning: 1},
		{Provider: "aws", TemplateID: "1", Allocated: 2, Done: 1},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEachCapOfABudgetIsShownWithItsOwnUse(t *testing.T) {
	shares := map[fleet.Consumer]money.Outlay{{Account: "b"}: {Rate: 1, ThisMonth: 3}, {Account: "a"}: {Today: 2}}
	got := budgetTerms(config.Budget{PerHour: new(10.0), PerDay: new(0.0)}, shares, time.Now())
	want := []api.BudgetTerm{
		{For: "account a", Per: "hour", Limit: 10},
		{For: "account a", Per: "day", Used: 2},
		{For: "account b", Per: "hour", Limit: 10, Used: 1},
		{For: "account b", Per: "day"},
	}
	if diff := cmp.Diff(want, got); diff != "" || budgetTerms(config.Budget{}, shares, time.Now()) != nil {
		t.Error("the terms are wrong", diff)
	}
}

// BenchmarkSummaryOfALargeFleet holds the summary of 100,000 hosts to a tenth of the time of their list.
func BenchmarkSummaryOfALargeFleet(b *testing.B) {
	states := slices.Repeat([]fleet.State{fleet.Allocated}, 100_000)
	daemon := showing(400, states...)
	answer := func(section api.Section) time.Duration {
		began := time.Now()
		v, err := daemon.View(b.Context(), section)
		if err == nil {
			_, err = json.Marshal(v)
		}
		if err != nil {
			b.Fatal(err)
		}
		return time.Since(began)
	}
	var summary, list time.Duration
	for b.Loop() {
		summary, list = summary+answer(api.Summary), list+answer(api.Instances)
	}
	b.ReportMetric(summary.Seconds()*1000/float64(b.N), "summary-ms")
	b.ReportMetric(list.Seconds()*1000/float64(b.N), "list-ms")
	if summary > list/10 {
		b.Errorf("the summary took %s, and the list %s", summary, list)
	}
}
