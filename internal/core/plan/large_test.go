package plan_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/providers"
)

// twenty has 20 priced templates of 4 to 80 slots in three zones. One host of each is 840 slots.
func twenty(most int, pending ...job) site {
	all := make(offers, 20)
	for i := range all {
		slots := 4 * (i + 1)
		all[i] = offer{name: fmt.Sprintf("t%02d", i), most: most, slots: slots, price: float64(slots), zones: "north south west"}
	}
	return newSite(all, pending)
}

func endless(pending ...job) site {
	return newSite(offers{{name: "a", most: 9_999_999, slots: 4, zones: "north"}}, pending)
}

func (s site) under(p config.Policy) site {
	p.Name = "cap"
	s.Config.Policies = append(s.Config.Policies, p)
	return s
}

// quota has some templates share one, of which a host takes its slots.
func (s site) quota(name string, slots float64, from, to int) site {
	for t := from; t < to; t++ {
		q := providers.Quota{Name: name, Left: slots, PerHost: float64(s.Templates[t].Shape.Slots)}
		s.Offers[t] = &fleet.Offer{Offer: providers.Offer{Quotas: []providers.Quota{q}}}
	}
	return s
}

// limited are sites that can give a job so many slots, and no more.
var limited = map[string]struct {
	slots int
	site  func(slots int) site
}{
	"maxNumber":      {840 * 500, func(slots int) site { return twenty(500, job{Slots: slots}) }},
	"slots per host": {4 * 20 * 1000, func(slots int) site { return twenty(1000, job{Slots: slots, SlotsPerHost: 4}) }},
	"a smaller last host": {8*20_000 + 4, func(slots int) site {
		all := offers{{name: "a", most: 20_000, slots: 8, zones: "north"}, {name: "b", most: 20_000, slots: 4, zones: "north"}}
		return newSite(all, jobs{{Slots: slots, SlotsPerHost: 8}})
	}},
	"a last host that is there already": {8*20_000 + 4, func(slots int) site {
		s := newSite(offers{{name: "a", most: 20_000, slots: 8, zones: "north"}, {name: "b", most: 1, slots: 4, zones: "north"}}, jobs{{Slots: slots, SlotsPerHost: 8}})
		s.add("b", fleet.Room{Location: "north"})
		return s
	}},
	"a policy": {4 * 20_000, func(slots int) site {
		return twenty(99_999, job{Slots: slots, SlotsPerHost: 4}).under(config.Policy{MaxNumber: new(20_000)})
	}},
	"a step": {4 * 20_000, func(slots int) site {
		return twenty(99_999, job{Slots: slots, SlotsPerHost: 4}).under(config.Policy{StepHosts: 20_000, StepTime: time.Hour})
	}},
	"a budget": {80_000, func(slots int) site {
		return twenty(99_999, job{Slots: slots}).under(config.Policy{Budget: config.Budget{PerHour: new(80_000.0)}})
	}},
	"RC_MAX_REQUESTS": {4 * 20_000, func(slots int) site {
		s := twenty(99_999, job{Slots: slots, SlotsPerHost: 4})
		s.Config.Limits.PerEvaluation = 20_000
		return s
	}},
	"a quota": {80_000, func(slots int) site { return twenty(99_999, job{Slots: slots}).quota("all", 80_000, 0, 20) }},
	"two quotas": {88_000, func(slots int) site {
		return twenty(99_999, job{Slots: slots}).quota("small", 44_000, 0, 10).quota("large", 44_000, 10, 20)
	}},
	"a policy that is spent on small hosts": {4 * 20_000, func(slots int) site {
		all := offers{{name: "a", priority: 2, most: 99_999, slots: 4, zones: "north"}, {name: "b", most: 99_999, slots: 64, zones: "north"}}
		return newSite(all, jobs{{Slots: slots}}).under(config.Policy{MaxNumber: new(20_000)})
	}},
	"one zone": {4 * 20_000, func(slots int) site {
		return newSite(offers{{name: "a", most: 20_000, slots: 4, zones: "north"}, {name: "b", most: 20_000, slots: 4, zones: "south"}}, jobs{{Slots: slots}})
	}},
	"free room": {4 * 20_000, func(slots int) site {
		s := newSite(offers{{name: "a", most: 20_000, slots: 4, zones: "north"}}, jobs{{Slots: slots}})
		s.add("a", fleet.Room{Location: "north", Hosts: 100})
		return s
	}},
	"weights": {4 * 20_000, func(slots int) site {
		s := sizedSite(jobs{{Slots: slots}}, 4, 2, 1)
		s.Templates[0].MaxNumber = 20_000
		return s
	}},
	"the most for one job": {4 * 100_000, func(slots int) site { return endless(job{Slots: slots}) }},
}

// wantRefusedAtOnce counts allocations, of which each host that is tried takes at least one.
func wantRefusedAtOnce(t *testing.T, s site) {
	t.Helper()
	if allocations := testing.AllocsPerRun(1, func() { s.plan() }); allocations > 5000 {
		t.Errorf("the plan made %v allocations", allocations)
	}
	if p := s.plan(); len(p.Orders) > 0 {
		t.Errorf("the plan is %q", s.outcome(p))
	}
}

func TestALargeJobGetsAllThatTheLimitsAllowAndIsRefusedOneSlotMoreAtOnce(t *testing.T) {
	for name, c := range limited {
		t.Run(name, func(t *testing.T) {
			for u := range c.site(c.slots).plan().Unplaced() {
				t.Errorf("a job that just fits is left: %s", u.Reason)
			}
			wantRefusedAtOnce(t, c.site(c.slots+1))
		})
	}
}

// shrinking are jobs of which each is easier than the last, so that no refusal holds for the next.
func shrinking(count, slots int) (pending jobs) {
	for i := range count {
		pending = append(pending, job{Slots: slots - i})
	}
	return pending
}

var hopeless = map[string]func() site{
	"twenty templates": func() site { return twenty(99_999, job{Slots: 100_000_000}) },
	"one template":     func() site { return endless(job{Slots: 100_000_000}) },
	"slots per host":   func() site { return endless(job{Slots: 100_000_000, SlotsPerHost: 2}) },
	"an array":         func() site { return twenty(99_999, job{Slots: 100_000_000, Count: math.MaxInt32}) },
	"many jobs":        func() site { return twenty(99_999, shrinking(500, 100_000_000)...) },
	"many that are within the most for one job": func() site { return twenty(1000, shrinking(500, 7_000_000)...) },
	"many near misses":                          func() site { return twenty(1000, shrinking(500, 840*1000+500)...) },
	"the largest number": func() site {
		return twenty(99_999, job{Slots: math.MaxInt, MemMB: 3}, job{Slots: math.MaxInt, SlotsPerHost: 2}, job{Slots: math.MaxInt, SlotsPerHost: math.MaxInt - 1})
	},
}

func TestAHopelessJobIsRefusedAtOnce(t *testing.T) {
	for name, site := range hopeless {
		t.Run(name, func(t *testing.T) { wantRefusedAtOnce(t, site()) })
	}
}

func TestAJobOfTooManyHostsIsToldSo(t *testing.T) {
	const reason = "it needs at least 1250000 hosts, and one job may have at most 100000"
	s := twenty(99_999, job{Slots: 100_000_000})
	wantWhy(t, s, "1", reason)
	for u := range s.plan().Unplaced() {
		if u.Reason != reason {
			t.Errorf("the summary is %q", u.Reason)
		}
	}

	s = newSite(offers{{name: "a", most: 9_999_999, slots: 1}, {name: "b", most: 10, slots: 64}}, jobs{{Slots: 100_001}})
	wantWhy(t, s, "1",
		"aws/a is too small: the job needs 100001 such hosts, and one job may have at most 100000",
		"aws/b cannot give all of the job's 100001 slots in one zone: after 10 more hosts it is at its maxNumber of 10")
}

func TestATemplateTooSmallForAJobIsPassedOver(t *testing.T) {
	s := newSite(offers{{name: "a", priority: 2, most: 9_999_999, slots: 1, zones: "north"}, {name: "b", most: 2000, slots: 64, zones: "north"}}, jobs{{Slots: 128_000}})
	if got, want := s.outcome(s.plan()), "2000 b(min 2000)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAJobIsServedBesideOneWhoseSlotsOverflow(t *testing.T) {
	for _, slots := range []int{math.MaxInt, math.MaxInt / 2, 1 << 33} {
		s := twenty(10, job{}, job{Slots: slots, Count: math.MaxInt32})
		if p := s.plan(); len(p.Orders) != 1 || p.Orders[0].Hosts != 1 {
			t.Errorf("beside jobs of %d slots the plan is %q", slots, s.outcome(p))
		}
	}
}

func TestOnlySoManyHostsAreOnTheirWay(t *testing.T) {
	s := endless(job{Count: 2_000_000_000}, job{Count: 2_000_000_000, Account: "other"})
	p := s.plan()
	if got, want := s.outcome(p), "100000 a; 3999600000 left"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	s.buy(p.Orders, now)
	for _, h := range s.Holdings {
		h.Coming = h.Hosts
	}
	p = s.plan()
	if len(p.Orders) > 0 {
		t.Errorf("the next plan is %q", s.outcome(p))
	}
	wantWhy(t, s, "2", "aws/a waits for hosts to join, as at most 100000 may be on their way")
}

// BenchmarkHopelessJob gives the time of a plan with no host to buy, over that
// of the same site with as many jobs of 16 slots.
func BenchmarkHopelessJob(b *testing.B) {
	sites := map[string]func() site{}
	for name, site := range hopeless {
		sites["hopeless/"+name] = site
	}
	for name, c := range limited {
		sites["one slot over/"+name] = func() site { return c.site(c.slots + 1) }
	}
	for name, site := range sites {
		b.Run(name, func(b *testing.B) {
			large, ordinary := site(), site()
			ordinary.Observation = endless(slices.Repeat(jobs{{Slots: 16}}, large.Observation.Jobs.Len())...).Observation
			var took [2]time.Duration
			for b.Loop() {
				began := time.Now()
				large.plan()
				between := time.Now()
				ordinary.plan()
				took[0] += between.Sub(began)
				took[1] += time.Since(between)
			}
			b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "hopeless/ordinary")
		})
	}
}
