package core_test

import (
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var brokenHistories = flag.Int("model.broken", 120, "how many histories TestModelWithOneThingBrokenForGood plays")

// ailment is a way in which a pool, a template or a host can be broken. Any other is a class of refusal.
type ailment string

const (
	neverJoins  ailment = "never joins"
	diesBooting ailment = "dies while it boots"
	joinsClosed ailment = "joins closed"
	prologFails ailment = "fails its prolog"
	takenBack   ailment = "is taken back"
	getsNoJob   ailment = "gets no job"
	cannotClose ailment = "cannot be closed"
	cannotEnd   ailment = "cannot be terminated"
)

// breakage is one thing that is broken for good: a user's jobs, a host, or some pools of a template.
type breakage struct {
	user, host, template string
	pool                 templates.Pool
	how                  ailment
	// made are all the machines that there have been.
	made []*machine
}

func (b *breakage) covers(m *machine) bool {
	return m != nil && (m.ID == b.host || (m.template.ID == b.template && b.pool.Covers(m.Pool)))
}

func (b *breakage) is(how ailment, m *machine) bool { return b.how == how && b.covers(m) }

func (b *breakage) refusal(l providers.Launch) *providers.Error {
	class := providers.Class(b.how)
	refuses := slices.Contains([]providers.Class{providers.Auth, providers.BadTemplate, providers.Transient, providers.Capacity}, class)
	if !refuses || l.Template.ID != b.template || !b.pool.Covers(l.Pools[0]) {
		return nil
	}
	return &providers.Error{Class: class, Code: "Broken", Pool: l.Pools[0]}
}

func (b *breakage) afflict(m *machine, now time.Time) {
	b.made = append(b.made, m)
	switch {
	case b.is(neverJoins, m):
		m.joinsAt = time.Time{}
	case b.is(diesBooting, m):
		m.joinsAt, m.ReclaimAt = time.Time{}, now.Add(20*time.Second)
	case b.is(takenBack, m):
		m.fair, m.ReclaimAt = true, now.Add(5*time.Minute)
	}
}

func (w *world) closes(how ailment) func(scheduler.Target) string {
	return func(t scheduler.Target) string {
		if w.broken.is(how, w.machine(t.InstanceID)) {
			return "it " + string(how)
		}
		return ""
	}
}

func (w *world) accountOnJoining(m *machine) string {
	if w.broken.is(getsNoJob, m) {
		return "nobody's"
	}
	return m.Ownership.Account
}

func drawBreakage(t *rapid.T) breakage {
	ofHosts := []ailment{neverJoins, diesBooting, joinsClosed, prologFails, takenBack, getsNoJob}
	ofPools := append([]ailment{"auth", "template", "transient", "capacity"}, ofHosts...)
	switch pick(t, "what is broken", "pool", "template", "class", "host") {
	case "pool":
		return breakage{template: "small", pool: templates.Pool{Location: "north"}, how: pick(t, "how", ofPools...)}
	case "template":
		return breakage{template: "small", how: pick(t, "how", ofPools...)}
	case "class":
		return breakage{user: "stuck"}
	}
	return breakage{host: pick(t, "host", "i-a1", "i-a2"), how: pick(t, "how", append(ofHosts, cannotClose, cannotEnd)...)}
}

// With any one pool, template, class of job or host broken for good, every job that
// could run elsewhere does, and a day's waste stays under the bound in docs/errors.md.
func TestModelWithOneThingBrokenForGood(t *testing.T) {
	for name, value := range map[string]int{"rapid.seed": *modelSeed, "rapid.checks": *brokenHistories} {
		if err := flag.Set(name, strconv.Itoa(value)); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(quiet{t}, func(t *rapid.T) {
		const maxNumber = 6
		small, large := template("a", "small", 2, maxNumber, 2), template("a", "large", 1, maxNumber, 8)
		small.Price, large.Price = new(2.0), new(pick(t, "the other's price", 3.0, 20.0))
		cfg := site(small, large)
		cfg.Timing.Update, cfg.Timing.Query = time.Minute, 5*time.Minute
		w := newWorld(t, cfg, false)
		w.broken = drawBreakage(t)
		w.trace = func(format string, args ...any) { t.Logf("%9s  %s", w.now.Sub(epoch), lazy{format, args}) }
		w.start()

		shapes := []scheduler.Job{{Slots: 1}, {Slots: 2, SlotsPerHost: 2, Exclusive: true}, {Slots: 6, SlotsPerHost: 2}}
		stuck, trialHosts := 0, 1
		if w.broken.user != "" {
			job := pick(t, "the stuck job", shapes...)
			stuck = rapid.IntRange(1, 20).Draw(t, "how many")
			job.User, job.Count = w.broken.user, stuck
			trialHosts = max(job.Slots/2, 1)
			w.submit(job, time.Minute)
		}
		// Users go on submitting for most of the day.
		job := pick(t, "job", shapes...)
		if slices.Contains([]ailment{getsNoJob, joinsClosed, prologFails}, w.broken.how) {
			trialHosts = max(job.Slots/2, 1)
		}
		for w.now.Sub(epoch) < 18*time.Hour {
			job.User, job.Count = "ann", rapid.IntRange(1, 6).Draw(t, "count")
			w.submit(job, pick(t, "run time", 4*time.Minute, 20*time.Minute))
			w.runQuickly(pick(t, "gap", 3*time.Hour, 15*time.Minute, time.Hour))
			if rapid.IntRange(0, 4).Draw(t, "restart") == 4 {
				w.start()
			}
		}
		w.runQuickly(epoch.Add(24 * time.Hour).Sub(w.now))

		if counts := w.queue.Counts(); counts.Left() != stuck {
			t.Fatalf("the jobs are %+v, want all but %d finished", counts, stuck)
		}
		hosts, paid := w.waste()
		const waves, trials = 2, 10
		mostHosts, longest := waves*maxNumber+trials*trialHosts, time.Hour+15*time.Minute
		if w.broken.pool == (templates.Pool{}) && w.broken.template != "" {
			mostHosts *= len(small.Pools)
		}
		if w.broken.how == cannotClose || w.broken.how == cannotEnd {
			mostHosts, longest = 1, 24*time.Hour
		}
		if hosts > mostHosts || paid > time.Duration(mostHosts)*longest {
			t.Fatalf("%d hosts were wasted, for %s in all; want at most %d, for %s each", hosts, paid, mostHosts, longest)
		}
	})
}

// runQuickly is run, but passes over the stretches in which nothing can happen.
func (w *world) runQuickly(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.run(min(2*time.Minute, end.Sub(w.now)))
		next := w.core.NextTimer()
		if len(w.machines()) == 0 && len(w.core.View().Launches) == 0 {
			if next.IsZero() || next.After(end) {
				next = end
			}
			w.pass(max(next.Sub(w.now), 0))
		}
	}
}

// waste counts the machines that were broken or, where a class of job is, that no job ran on.
func (w *world) waste() (hosts int, paid time.Duration) {
	for _, m := range w.broken.made {
		if w.broken.covers(m) || (w.broken.user != "" && !m.worked) {
			hosts++
			if m.runs() {
				m.endedAt = w.now
			}
			paid += m.endedAt.Sub(m.LaunchedAt)
		}
	}
	return hosts, paid
}

func (w *world) noteWork(e queue.Event) {
	for _, id := range e.Hosts {
		if m := w.machine(id); m != nil {
			m.worked = true
		}
	}
}
