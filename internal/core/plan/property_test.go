package plan_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func drawOffers(t *rapid.T, priorities int, priced bool) (all offers) {
	for i := range rapid.IntRange(1, 4).Draw(t, "templates") {
		o := offer{
			name: fmt.Sprint("t", i), zones: "north", priority: rapid.IntRange(1, priorities).Draw(t, "priority"),
			slots: rapid.SampledFrom([]int{2, 4, 6, 16}).Draw(t, "slots"), most: rapid.SampledFrom([]int{1, 3, 100}).Draw(t, "most"),
		}
		o.mem = o.slots * rapid.SampledFrom([]int{2000, 8000}).Draw(t, "mem")
		if priced {
			o.price = float64(o.slots * rapid.IntRange(8, 12).Draw(t, "rate"))
		}
		all = append(all, o)
	}
	return all
}

func TestPlanningAgainBuysNothingMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, bestFit := drawOffers(t, 2, rapid.Bool().Draw(t, "priced")), rapid.Bool().Draw(t, "best fit")
		var pending jobs
		for range rapid.IntRange(1, 12).Draw(t, "jobs") {
			j := job{Count: rapid.IntRange(1, 5).Draw(t, "count"), Slots: rapid.IntRange(1, 6).Draw(t, "slots")}
			j.MemMB, j.Exclusive = rapid.SampledFrom([]int{0, 1500, 7000}).Draw(t, "mem"), rapid.IntRange(0, 9).Draw(t, "exclusive") == 9
			j.SlotsPerHost = j.Slots
			pending = append(pending, j)
		}
		// The jobs come in two waves, so that some hosts are on their way already.
		s := newSite(all, pending)
		s.Config.Limits.BestFit = bestFit
		both := s.Observation.Jobs
		s.Observation.Jobs = scheduler.List(both.Unpack()[:rapid.IntRange(0, both.Len()).Draw(t, "first wave")]...)
		s.buy(s.plan().Orders, now.Add(-time.Minute))
		s.Observation.Jobs = both
		first := s.plan()
		s.buy(first.Orders, now)
		if again := s.plan(); len(again.Orders) > 0 {
			t.Fatalf("after %q came %q", s.outcome(first), s.outcome(again))
		}
	})
}

func TestLikeJobsGetTheCheapestMixThereIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, count := drawOffers(t, 1, true), rapid.IntRange(1, 70).Draw(t, "count")
		for i := range all {
			all[i].most = 100
		}
		least := make([]float64, count+1)
		for n := 1; n <= count; n++ {
			least[n] = math.Inf(1)
			for _, o := range all {
				least[n] = min(least[n], o.price+least[max(n-o.slots, 0)])
			}
		}
		s, cost := newSite(all, jobs{{Count: count}}), 0.0
		p := s.plan()
		for _, o := range p.Orders {
			cost += float64(o.Hosts) * *o.Price
		}
		if cost != least[count] {
			t.Fatalf("%q costs %v, and %v is possible", s.outcome(p), cost, least[count])
		}
	})
}
