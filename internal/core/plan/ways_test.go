package plan_test

import (
	"testing"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

type (
	ways = scheduler.Ways
	part = scheduler.Part
)

func TestAJobRunsInOneOfItsWays(t *testing.T) {
	both := offers{{name: "x86", priority: 1, most: 2, slots: 4, flags: "x86"}, {name: "arm", priority: 2, most: 1, slots: 4, flags: "arm"}}
	either := func(count int) jobs {
		return jobs{{Count: count, Ways: &ways{{{Slots: 1, Select: "x86"}}, {{Slots: 1, Select: "arm"}}}}}
	}
	inOrder := func(s site) { s.Config.Limits.ByRequirementOrder = true }
	tell(t, map[string]story{
		"by priority":              {both, either(4), nil, "1 arm"},
		"or in the order written":  {both, either(4), inOrder, "1 x86"},
		"then in the next":         {both, either(14), nil, "1 arm, 2 x86; 2 left"},
		"on room before any other": {both, either(4), func(s site) { s.add("x86", fleet.Room{Stage: fleet.Coming}) }, ""},
		"in the only one there is": {both, jobs{{Ways: &ways{{{Slots: 1, Select: "power"}}, {{Slots: 8, Select: "x86"}}}}}, nil, "2 x86(min 2)"},
	})
}

func TestACompoundJobGetsAllItsPartsOrNone(t *testing.T) {
	kinds := func(zones string) offers {
		return offers{{name: "small", priority: 1, slots: 4, mem: 8000, zones: "north south"}, {name: "big", most: 1, slots: 2, mem: 64000, zones: zones}}
	}
	lead := part{Slots: 1, MemMB: 60000}
	compound := func(count int, parts ...part) jobs { return jobs{{Count: count, Ways: &ways{parts}}} }
	tell(t, map[string]story{
		"in one zone":          {kinds("south"), compound(1, lead, part{Slots: 8, MemMB: 1000, SlotsPerHost: 4}), nil, "1 big(min 1), 2 small@south(min 2)"},
		"or in any":            {kinds("west"), compound(1, lead, part{Slots: 8, SlotsPerHost: 4}), nil, "1 big(min 1), 2 small(min 2)"},
		"parts share a host":   {four, compound(1, part{Slots: 1}, part{Slots: 7}), nil, "2 four(min 2)"},
		"a part cannot be had": {kinds("south"), compound(2, part{Slots: 8, SlotsPerHost: 4}, lead), nil, "2 small@south(min 2), 1 big(min 1); 1 left"},
	})
	s := newSite(kinds("south"), compound(1, part{Slots: 8}, lead))
	s.buy(s.plan().Orders, now)
	if got := s.outcome(s.plan()); got != "" {
		t.Errorf("the next plan is %q", got)
	}
	wantWhy(t, newSite(four, compound(1, part{Slots: 1}, part{Slots: 1, Select: "gpu"})), "1", "aws/four does not satisfy select[gpu]")
}

func TestJobsUseNoMoreOfAHostThanTheirLimit(t *testing.T) {
	sized := offers{{name: "two", slots: 2, price: 2}, {name: "sixteen", slots: 16, price: 8}}
	used := func(s site) { s.add("four", fleet.Room{Used: templates.Shape{Slots: 1}, Jobs: 1}) }
	tell(t, map[string]story{
		"one slot":                {four, jobs{{Count: 40, HostLimit: 1}}, nil, "40 four"},
		"two":                     {four, jobs{{Count: 20, HostLimit: 2}, {Count: 20, HostLimit: 2, MemMB: 1}}, nil, "20 four"},
		"less what is in use":     {four, jobs{{Count: 3, HostLimit: 2}}, used, "1 four"},
		"others may use more":     {four, jobs{{Count: 2, HostLimit: 1}, {Count: 6}, {HostLimit: 1}}, nil, "3 four"},
		"a job that spreads":      {four, jobs{{Slots: 4, HostLimit: 2}}, nil, "2 four(min 2)"},
		"one that may not":        {four, jobs{{Slots: 4, SlotsPerHost: 4, HostLimit: 2}}, used, "1 left"},
		"the size that is of use": {sized, jobs{{Count: 16, HostLimit: 2}}, nil, "8 two"},
	})
}

func TestAnUnknownReasonCostsOneHost(t *testing.T) {
	odd := func(user, reason string) job { return job{Count: 400, User: user, Reason: reason, Unexplained: true} }
	tell(t, map[string]story{
		"for all who have it":  {four, jobs{odd("ann", "Rule 7 says no"), odd("bob", "Rule 12 says no")}, nil, "1 four; 799 left"},
		"and one for another":  {four, jobs{odd("ann", "Rule 7 says no"), odd("ann", "Try later")}, nil, "2 four; 798 left"},
		"and blocks nothing":   {four, jobs{odd("ann", "Try later"), {Count: 8}}, nil, "3 four; 399 left"},
		"until a host is used": {four, jobs{odd("ann", "Try later")}, func(s site) { s.Proven = map[string]bool{fleet.Wording("Try later"): true} }, "100 four"},
	})
}
