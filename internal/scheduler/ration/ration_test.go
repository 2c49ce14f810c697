package ration

import (
	"math"
	"testing"
)

func claim(left, amount float64, reason string) Claim {
	return Claim{Limit: &Limit{Left: left, Reason: reason}, Amount: amount}
}

func TestHowManyOfTenJobsAreAllowed(t *testing.T) {
	for name, c := range map[string]struct {
		claims  Claims
		allowed int
		reason  string
	}{
		"no limit":              {nil, 10, ""},
		"just enough":           {Claims{claim(20, 2, "a")}, 10, ""},
		"whole jobs only":       {Claims{claim(7, 2, "a")}, 3, "a"},
		"fractions":             {Claims{claim(0.3, 0.1, "a")}, 3, "a"},
		"already exceeded":      {Claims{claim(-5, 1, "a")}, 0, "a"},
		"a claim of nothing":    {Claims{claim(0, 0, "a")}, 10, ""},
		"an infinite limit":     {Claims{claim(math.Inf(1), 1, "a")}, 10, ""},
		"an infinite claim":     {Claims{claim(5, math.Inf(1), "a")}, 0, "a"},
		"the tightest decides":  {Claims{claim(5, 1, "a"), claim(4, 2, "b"), claim(3, 1, "c")}, 2, "b"},
		"the first of equals":   {Claims{claim(1, 2, "a"), claim(0, 1, "b")}, 0, "a"},
		"a claim's own wording": {Claims{{Limit: &Limit{Reason: "a"}, Amount: 1, Reason: "own"}}, 0, "own"},
	} {
		if allowed, reason := c.claims.Allowed(10); allowed != c.allowed || reason != c.reason {
			t.Errorf("%s: got %d, %q; want %d, %q", name, allowed, reason, c.allowed, c.reason)
		}
	}
}

func TestLaterJobsGetWhatEarlierOnesLeave(t *testing.T) {
	licence, user := &Limit{Left: 10, Reason: "licence"}, &Limit{Left: 2, Reason: "user"}
	both := Claims{{Limit: licence, Amount: 3}, {Limit: user, Amount: 1}}
	for i, step := range []struct {
		claims          Claims
		wanted, granted int
		reason          string
	}{
		{both, 5, 2, "user"},
		{both, 1, 0, "user"},
		// Jobs that are refused take nothing, so a smaller one behind them can start.
		{Claims{{Limit: licence, Amount: math.Inf(1)}}, 1, 0, "licence"},
		{Claims{{Limit: licence, Amount: 5}}, 1, 0, "licence"},
		{Claims{{Limit: licence, Amount: 1}}, 9, 4, "licence"},
	} {
		if granted, reason := step.claims.Grant(step.wanted); granted != step.granted || reason != step.reason {
			t.Errorf("step %d: got %d, %q; want %d, %q", i, granted, reason, step.granted, step.reason)
		}
	}
}

func TestAskingWhatIsAllowedTakesNothing(t *testing.T) {
	claims := Claims{claim(3, 1, "a")}
	claims.Allowed(3)
	if left := claims[0].Limit.Left; left != 3 {
		t.Errorf("%v are left of 3", left)
	}
}

func TestJobsWithOneKeyShareALimit(t *testing.T) {
	limits := Limits[string]{}
	for i, step := range []struct {
		user    string
		granted int
	}{{"ann", 2}, {"bob", 2}, {"ann", 1}, {"ann", 0}} {
		limit := limits.Get(step.user, func() Limit { return Limit{Left: 3} })
		if granted, _ := (Claims{{Limit: limit, Amount: 1}}).Grant(2); granted != step.granted {
			t.Errorf("step %d: %s is granted %d, want %d", i, step.user, granted, step.granted)
		}
	}
}
