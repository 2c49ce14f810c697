package fleet

import (
	"slices"
	"testing"
	"time"
)

// trialRun drives a splitter with hosts that are numbered from 0.
type trialRun struct {
	splitter
	now     time.Time
	left    []*host
	number  map[*host]int
	calls   int
	wronged int // sound hosts that were blamed
}

func newTrialRun(hosts int) *trialRun {
	r := &trialRun{now: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC), number: map[*host]int{}}
	for i := range hosts {
		r.left = append(r.left, &host{})
		r.number[r.left[i]] = i
	}
	return r
}

func (r *trialRun) run(d time.Duration, bad func(int) bool) {
	r.calls = 0
	for end := r.now.Add(d); len(r.left) > 0 && !r.now.After(end); {
		var due []*host
		var next time.Time
		for _, h := range r.left {
			at, _ := r.dueAt(&h.actRetry)
			if !at.After(r.now) {
				due = append(due, h)
			}
			next = Sooner(next, at)
		}
		if due == nil {
			r.now = next
			continue
		}
		hosts, b := r.pick(due, actRetryOf, false, r.now)
		r.begin(b)
		r.calls++
		if !slices.ContainsFunc(hosts, func(h *host) bool { return bad(r.number[h]) }) {
			r.worked(b)
			for _, h := range hosts {
				h.acting = true
			}
			r.left = slices.DeleteFunc(r.left, func(h *host) bool { return h.acting })
			continue
		}
		limit, blamed := r.failed(b, r.now)
		for _, h := range hosts {
			h.actRetry.limit = limit
			if blamed {
				h.actFailed(r.now)
			}
			if blamed && !bad(r.number[h]) {
				r.wronged++
			}
		}
	}
}

func TestBadHostsAreFoundAmongTenThousand(t *testing.T) {
	for name, c := range map[string]struct {
		bad         func(int) bool
		left, calls int
	}{
		"the first":       {func(i int) bool { return i == 0 }, 1, 30},
		"the last":        {func(i int) bool { return i == 9999 }, 1, 30},
		"one in 1,000":    {func(i int) bool { return i%1000 == 7 }, 10, 260},
		"one in 100":      {func(i int) bool { return i%100 == 7 }, 100, 1800},
		"a block of them": {func(i int) bool { return i >= 5000 && i < 5012 }, 12, 80},
	} {
		r := newTrialRun(10_000)
		r.run(0, c.bad)
		t.Logf("%s: %d calls", name, r.calls)
		if len(r.left) != c.left || r.calls > c.calls || r.wronged > 0 {
			t.Errorf("%s: %d calls leave %d hosts and blame %d sound ones, want at most %d calls to leave %d", name, r.calls, len(r.left), r.wronged, c.calls, c.left)
		}
	}
}

func TestAnOutageCostsTenThousandHostsFewCalls(t *testing.T) {
	r := newTrialRun(10_000)
	want := func(what string, calls int) {
		t.Helper()
		t.Logf("%s: %d calls", what, r.calls)
		if r.calls > calls {
			t.Errorf("%s took %d calls, want at most %d", what, r.calls, calls)
		}
	}
	all := func(int) bool { return true }
	r.run(10*time.Minute, all)
	want("the first ten minutes", 150)
	if slices.ContainsFunc(r.left, func(h *host) bool { return !h.actsKeepFailing() }) {
		t.Error("some host could not be ended by force")
	}
	r.run(time.Hour, all)
	want("the next hour", 61)
	r.run(2*time.Minute, func(int) bool { return false })
	want("recovery", 50)
	if len(r.left) > 0 {
		t.Errorf("%d hosts are left", len(r.left))
	}
}
