package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// weigh makes a template a weighted one, with a type of each weight in each of
// its locations. The type of weight 4 is called "w4".
func weigh(t *templates.Template, weights ...int) {
	var pools []templates.Pool
	for _, p := range t.Pools {
		for _, weight := range weights {
			pools = append(pools, templates.Pool{Location: p.Location, Type: fmt.Sprint("w", weight), Weight: weight})
		}
	}
	t.Weighted, t.Pools = true, pools
}

// weightedSite has one template, "fleet", with types of weight 4, 2 and 1.
func weightedSite(ncpus int, pending jobs) site {
	s := newSite(offers{{name: "fleet", slots: ncpus, zones: "north"}}, pending)
	weigh(s.Templates[0], 4, 2, 1)
	return s
}

func (s site) sellOutHeaviest() {
	s.Holds = append(s.Holds, fleet.Hold{
		Provider: "aws", Pool: templates.Pool{Type: "w4"}, Because: "InsufficientInstanceCapacity", Until: now.Add(10 * time.Minute),
	})
}

func onOneHost(slots int) job { return job{Slots: slots, SlotsPerHost: slots} }

func wantOutcome(t *testing.T, s site, want string) {
	t.Helper()
	if got := s.outcome(s.plan()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAJobWhoseTypeIsSoldOutDoesNotShareASmallJobsHost(t *testing.T) {
	for name, large := range map[string]job{"of one host": onOneHost(3), "of several": {Slots: 6, SlotsPerHost: 3}} {
		t.Run(name, func(t *testing.T) {
			s := weightedSite(4, jobs{{}, large})
			s.sellOutHeaviest()
			wantOutcome(t, s, "1 fleet@north@north; 1 left")
			wantWhy(t, s, "1", "aws/fleet has a host on its way for it")
			wantWhy(t, s, "2", "aws/fleet has no type of 3 slots that is not held (InsufficientInstanceCapacity) [+10m0s]")
		})
	}
}

func TestAJobWhoseTypeIsNotOfferedIsToldSo(t *testing.T) {
	s := weightedSite(4, jobs{{}, onOneHost(3)})
	s.Offers[0] = &fleet.Offer{Offer: providers.Offer{Unoffered: []templates.Pool{{Type: "w4"}}}}
	wantWhy(t, s, "2", "aws/fleet has no type of 3 slots that the cloud sells")
}

func TestAJobLargerThanEveryWeightGetsNoHost(t *testing.T) {
	s := weightedSite(8, jobs{{}, onOneHost(6)})
	for _, want := range []string{"1 fleet; 1 left", "1 left"} {
		wantOutcome(t, s, want)
		wantWhy(t, s, "2", "aws/fleet is too small: it has 4 slots, and the job needs 6 slots on one host")
		for u := range s.plan().Unplaced() {
			if want := "no template that it may use is large enough: it needs 6 slots on one host"; u.Reason != want {
				t.Errorf("got %q, want %q", u.Reason, want)
			}
		}
		s.buy(s.plan().Orders, now)
	}
}

func TestSmallTypesStillAddUpToTheSlotsBought(t *testing.T) {
	s := weightedSite(4, jobs{{Count: 8}, {Slots: 8}})
	s.sellOutHeaviest()
	wantOutcome(t, s, "2 fleet@north@north, 2 fleet@north@north(min 2)")
}

func TestAJobThatFitsNoTypeDoesNotTakeAWarmHost(t *testing.T) {
	s := weightedSite(8, jobs{{Count: 5, Slots: 6, SlotsPerHost: 6}})
	s.Templates[0].Idling = templates.Idling{Min: 1, Account: config.DefaultAccount}
	wantOutcome(t, s, "1 fleet; 5 left")
	s.buy(s.plan().Orders, now)
	wantOutcome(t, s, "5 left")
}

func TestAHostIsNotDrainedForTypesThatCannotRunItsJob(t *testing.T) {
	s := newSite(offers{{name: "fleet", priority: 1, slots: 4}, {name: "large", slots: 64}}, nil)
	weigh(s.Templates[0], 4, 2)
	s.add("large", fleet.Room{Used: templates.Shape{Slots: 3}, Jobs: 1})
	if !s.plan().Claims[0].Oversized {
		t.Error("it is not oversized while a type of 4 slots is for sale")
	}
	s.sellOutHeaviest()
	if s.plan().Claims[0].Oversized {
		t.Error("it is oversized while only a type of 2 slots is for sale")
	}
}

func TestEveryOrderHasAPool(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := drawOffers(t, 2, rapid.Bool().Draw(t, "priced"))
		for i := range all {
			all[i].zones = rapid.SampledFrom([]string{"", "north", "north south"}).Draw(t, "zones")
		}
		var pending jobs
		for range rapid.IntRange(1, 8).Draw(t, "jobs") {
			j := job{Count: rapid.IntRange(1, 3).Draw(t, "count"), Slots: rapid.IntRange(1, 9).Draw(t, "slots")}
			j.SlotsPerHost = rapid.IntRange(0, j.Slots).Draw(t, "slots per host")
			j.HostMemMB = rapid.SampledFrom([]int{0, 1000, 6000}).Draw(t, "memory per host")
			j.Select = rapid.SampledFrom([]string{"", "", "ncpus>=4", "ncpus<=4", "ncpus!=3"}).Draw(t, "select")
			pending = append(pending, j)
		}
		s := newSite(all, pending)
		for _, template := range s.Templates {
			if weights := rapid.SliceOfNDistinct(rapid.IntRange(1, 8), 0, 3, rapid.ID).Draw(t, "weights"); len(weights) > 0 {
				weigh(template, weights...)
			}
			template.Idling = templates.Idling{Min: rapid.IntRange(0, 1).Draw(t, "warm"), Account: config.DefaultAccount}
			consumer := fleet.Consumer{Provider: "aws", TemplateID: template.ID, Account: config.DefaultAccount}
			s.Requests = append(s.Requests, fleet.Request{Consumer: consumer, Count: rapid.IntRange(0, 1).Draw(t, "requested")})
		}
		// The second plan has the first one's hosts on their way, and more pools held.
		for range 2 {
			for _, template := range s.Templates {
				for _, pool := range template.Pools {
					if rapid.IntRange(0, 3).Draw(t, "held") == 3 {
						s.Holds = append(s.Holds, fleet.Hold{Provider: "aws", TemplateID: template.ID, Pool: pool})
					}
				}
			}
			p := s.plan()
			if slices.ContainsFunc(p.Orders, func(o fleet.Order) bool { return len(o.Pools) == 0 }) {
				t.Fatalf("an order has no pools: %+v", p.Orders)
			}
			s.buy(p.Orders, now)
		}
	})
}
