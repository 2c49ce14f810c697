package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// spoiler is a world in which each call of one verb fails whole if it has a bad host.
type spoiler struct {
	*world
	verb string
	bad  func(id string) bool
	// hang is how long such a call takes.
	hang time.Duration
	// batches are the hosts of each call of the verb, and requeued those whose jobs were requeued while they ran.
	batches  [][]string
	requeued map[string]bool
}

// spoilt has so many hosts, each with a job of some length.
func spoilt(t *testing.T, hosts int, runTime time.Duration, verb string, bad ...string) *spoiler {
	w := started(t, site(template("a", "one", 0, hosts, 1)))
	w.submit(scheduler.Job{Count: hosts}, runTime)
	w.run(4 * time.Minute)
	w.step(core.Pause{Launches: true})
	if got := len(w.machines()); got != hosts {
		t.Fatalf("there are %d machines, want %d", got, hosts)
	}
	return &spoiler{world: w, verb: verb, bad: func(id string) bool { return slices.Contains(bad, id) }, requeued: map[string]bool{}}
}

func everyHost(string) bool { return true }

func (s *spoiler) forceAll() {
	for _, m := range s.machines() {
		m.fair = true
	}
	s.step(core.ReturnAll{Force: true})
}

// perform gives a call its effect, unless it has a bad host. It reports whether the call hangs.
func (s *spoiler) perform(c *call) (hangs bool) {
	verb, list, _ := strings.Cut(c.name, " ")
	ids := strings.Fields(strings.Trim(list, "[]"))
	fails := verb == s.verb && slices.ContainsFunc(ids, s.bad)
	if verb == s.verb {
		s.batches = append(s.batches, ids)
	}
	for _, id := range ids {
		if m := s.machine(id); verb == "requeue" && !fails && m != nil && m.runs() {
			s.requeued[id] = true
		}
	}
	if fails {
		s.actFault, s.clouds[0].terminateFault = "transient", "auth"
	}
	c.answer = c.perform()
	s.actFault, s.clouds[0].terminateFault = none, none
	return fails && s.hang > 0
}

func (s *spoiler) run(d time.Duration) {
	end := s.now.Add(d)
	for steps := s.steps; s.steps < steps+100_000; {
		next := s.core.NextDeadline()
		ready := slices.IndexFunc(s.calls, func(c *call) bool {
			if c.answer == nil && s.perform(c) {
				c.began = s.now.Add(s.hang)
			}
			next = fleet.Sooner(next, c.began)
			return !c.began.After(s.now)
		})
		switch {
		case ready >= 0:
			s.advance(ready)
		case next.IsZero() || next.After(end):
			s.pass(end.Sub(s.now))
			return
		default:
			s.pass(max(next.Sub(s.now), 0))
			s.step()
		}
	}
	s.t.Fatalf("the core spins")
}

func (s *spoiler) wantLeft(want ...string) {
	s.t.Helper()
	var got []string
	for _, m := range s.machines() {
		got = append(got, m.ID)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("after %d calls the machines are %q, want %q", len(s.batches), got, want)
	}
}

func (s *spoiler) wantAtMost(calls int) {
	s.t.Helper()
	if len(s.batches) > calls {
		s.t.Fatalf("there were %d calls to %s, want at most %d", len(s.batches), s.verb, calls)
	}
	s.batches = nil
}

func TestOneBadHostKeepsNoOtherFromBeingReturned(t *testing.T) {
	for _, verb := range []string{"close", "terminate"} {
		for hosts, calls := range map[int]int{4: 6, 64: 14} {
			s := spoilt(t, hosts, time.Minute, verb, "i-a3")
			s.step(core.ReturnAll{})
			s.run(time.Second)
			s.wantLeft("i-a3")
			s.wantAtMost(calls)
			if !slices.ContainsFunc(s.errors, func(e faults.Entry) bool { return e.InstanceID == "i-a3" }) {
				t.Errorf("no error names the host that cannot %s: %+v", verb, s.errors)
			}
		}
	}
}

func TestABadHostIsNotBatchedWithLaterOnes(t *testing.T) {
	for _, verb := range []string{"close", "terminate"} {
		s := spoilt(t, 8, time.Minute, verb, "i-a1", "i-a7")
		cfg := *s.cfg
		cfg.Timing.Idle = 0
		s.configure(&cfg)
		s.step(core.Return{Hosts: []string{"i-a1"}})
		s.run(3 * time.Hour)
		s.batches = nil
		s.step(core.ReturnAll{})
		s.run(2 * time.Second)
		s.wantLeft("i-a1", "i-a7")
		for _, batch := range s.batches {
			if len(batch) > 1 && slices.Contains(batch, "i-a1") {
				t.Errorf("one call was to %s %q", verb, batch)
			}
		}
	}
}

func TestNoHostIsEndedUnderItsJobsForAnothersFault(t *testing.T) {
	shares := map[string]func(id string) bool{
		"one":       func(id string) bool { return id == "i-a3" },
		"a tenth":   func(id string) bool { return strings.HasSuffix(id, "7") },
		"one block": func(id string) bool { return len(id) == len("i-a10") && id >= "i-a40" },
	}
	for _, verb := range []string{"close", "requeue"} {
		for name, bad := range shares {
			t.Run(verb+"/"+name, func(t *testing.T) {
				s := spoilt(t, 64, 24*time.Hour, verb)
				s.bad = bad
				all := s.machines()
				s.forceAll()
				s.run(time.Hour)
				s.wantLeft()
				for _, m := range all {
					if !bad(m.ID) && !s.requeued[m.ID] {
						t.Errorf("%s was ended before its job was requeued", m.ID)
					}
				}
			})
		}
	}
}

func TestForceEndsHostsThoughEveryRequeueFails(t *testing.T) {
	s := spoilt(t, 64, 24*time.Hour, "requeue")
	s.bad = everyHost
	s.forceAll()
	s.run(time.Minute)
	s.wantLeft()
}

func TestCallsAreFewWhileAllFailAndRecoveryIsQuick(t *testing.T) {
	for _, verb := range []string{"close", "terminate"} {
		s := spoilt(t, 64, time.Minute, verb)
		s.bad = everyHost
		s.step(core.ReturnAll{})
		s.run(time.Hour)
		s.wantAtMost(180)
		s.run(time.Hour)
		s.wantAtMost(61)
		s.bad = func(string) bool { return false }
		s.run(3 * time.Minute)
		s.wantLeft()
		s.wantAtMost(30)
	}
}

func TestNothingIsSplitWhileItsPeerCannotBeRead(t *testing.T) {
	for _, verb := range []string{"close", "terminate"} {
		s := spoilt(t, 16, time.Minute, verb)
		s.bad = everyHost
		if verb == "close" {
			s.observeFault = "transient"
		} else {
			s.clouds[0].snapshotFault = "transient"
		}
		s.run(time.Minute)
		s.step(core.ReturnAll{})
		s.run(10 * time.Minute)
		if len(s.batches) == 0 || slices.ContainsFunc(s.batches, func(ids []string) bool { return len(ids) < 16 }) {
			t.Errorf("the calls to %s were %q", verb, s.batches)
		}
	}
}

func TestAHostThatHangsItsCallDelaysTheOthersOnlyUntilItIsFound(t *testing.T) {
	for _, verb := range []string{"close", "terminate"} {
		s := spoilt(t, 16, time.Minute, verb, "i-a1")
		s.hang = time.Minute
		s.step(core.ReturnAll{})
		s.run(5*time.Minute + time.Second) // calls of 16, 8, 4, 2 and 1
		s.wantLeft("i-a1")
		s.run(10 * time.Minute)
		s.batches = nil
		s.run(time.Hour)
		if verb == "close" {
			s.wantAtMost(13) // each keeps other hosts from being closed
		}
	}
}
