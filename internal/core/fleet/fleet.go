// Package fleet holds the borrowed hosts, launches, holds and errors, and the
// transitions between their states. It is pure: it has no I/O, clock,
// randomness or goroutine.
//
// A step is [Fleet.Begin], any number of inputs, and [Fleet.Finish], which
// returns the records that changed and the calls that are due. Calls follow
// from state and not from transitions, so a fleet built from stored records
// takes up whatever was interrupted.
package fleet

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// Identity is what a fleet is told about itself.
type Identity struct {
	// Owner is the ID with which this daemon tags its instances.
	Owner string
	// Seed must differ at every start. Launch tokens are derived from it.
	Seed string
	// Unscheduled says that there is no scheduler to observe. Requests are then
	// the only demand, and no timer returns a host.
	Unscheduled bool
}

// Fleet is the broker's state. It is not safe for concurrent use.
type Fleet struct {
	id  Identity
	cfg *config.Config

	now      time.Time
	started  time.Time
	deadline time.Time
	// timer is deadline without the polls, and reminder is the next time at which
	// the last observation, made again, would lead to something.
	timer, reminder time.Time
	// stale says that something has changed which a plan depends on.
	stale bool
	// starting says that the first snapshots are still awaited.
	starting bool

	clouds []*cloud
	hosts  []*host
	// restless are the hosts that are not at rest. A step with no reading to take in visits no other.
	restless  []*host
	index     index
	launches  []*launch
	byToken   map[string]*launch
	tokens    int
	templates catalogue
	holds     map[string]*Hold
	strikes   map[string]*Strikes
	errors    errorLog
	control   Control
	cluster   cluster
	spending  map[Consumer]*Spending
	permits   map[Consumer]*permit
	// claims are the last plan's.
	claims []Claim
	// unpermitted are the hosts of the last plan that wait for the policy script.
	unpermitted map[Consumer]int

	journal journal
}

// New rebuilds a fleet from its records. [Fleet.Start] must be the first
// input of its first step.
func New(id Identity, r Records) *Fleet {
	f := &Fleet{
		id:          id,
		starting:    true,
		index:       newIndex(),
		byToken:     map[string]*launch{},
		templates:   newCatalogue(r.Templates),
		holds:       map[string]*Hold{},
		strikes:     map[string]*Strikes{},
		spending:    map[Consumer]*Spending{},
		permits:     map[Consumer]*permit{},
		unpermitted: map[Consumer]int{},
		errors:      newErrorLog(r.Errors),
		cluster:     cluster{acting: map[scheduler.Verb]bool{}},
	}
	if r.Control != nil {
		f.control = *r.Control
	}
	for _, p := range r.Providers {
		f.clouds = append(f.clouds, newCloud(p))
	}
	for _, h := range r.Holds {
		f.holds[h.Key()] = &h
	}
	for _, s := range r.Strikes {
		f.strikes[s.Key()] = &s
	}
	for _, s := range r.Spending {
		f.spending[s.Consumer] = &s
	}
	for _, l := range r.Launches {
		f.addLaunch(&launch{Launch: l, doubt: l.Phase == Asked, calls: 1, calledAt: l.CreatedAt, waitingSince: l.CreatedAt})
	}
	for _, h := range r.Hosts {
		f.addHost(&host{Host: h})
	}
	// A store returns its records by key, and plans go by order of launch.
	slices.SortStableFunc(f.launches, func(a, b *launch) int { return a.CreatedAt.Compare(b.CreatedAt) })
	slices.SortStableFunc(f.hosts, func(a, b *host) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	return f
}

// Begin starts a step.
func (f *Fleet) Begin(now time.Time) {
	f.now, f.deadline = now, time.Time{}
	if f.started.IsZero() {
		f.started = now
	}
}

// Expire ends the holds and the waits for launches whose time has come. It
// follows a step's inputs, and precedes its plan.
func (f *Fleet) Expire() {
	f.expireStartup()
	f.expireHolds()
	f.expirePermits()
	if f.id.Unscheduled {
		f.presume()
	}
	for _, l := range f.launches {
		f.expireLaunch(l)
	}
}

// Finish ends a step. The changes must be committed before any call is made,
// and every call must be answered by an input, or it is never repeated.
func (f *Fleet) Finish() (Changes, Calls) {
	var calls Calls
	f.callLaunches(&calls)
	f.callPermits(&calls)
	f.callHooks(&calls)
	f.callScheduler(&calls)
	f.callTerminate(&calls)
	f.forget()
	f.calm()
	for _, h := range f.holds {
		if !h.Until.IsZero() {
			f.due(h.Until)
		}
	}
	if f.stale {
		f.deadline = f.now
	}
	f.timer = f.deadline
	f.callSnapshots(&calls)
	f.callObserve(&calls)
	if f.cluster.soon && !f.id.Unscheduled {
		f.timer = f.now // an observation that is owed is no poll
	}
	return f.flush(), calls
}

// NextDeadline is when the next step is needed, if no input comes first. It is
// zero when only the answer to a call is awaited.
func (f *Fleet) NextDeadline() time.Time { return f.deadline }

// NextTimer is the first time at which anything would happen if every
// observation and snapshot were like the last. It is zero if nothing ever would.
func (f *Fleet) NextTimer() time.Time { return Sooner(f.timer, f.reminder) }

// Sooner is the earlier of two times, of which a zero one is never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// remind notes that an observation at t may lead to what the last did not.
func (f *Fleet) remind(t time.Time) { f.reminder = Sooner(f.reminder, t) }

// reached reports whether the latest observation was begun at t or later.
func (f *Fleet) reached(t time.Time) bool {
	if f.cluster.readAt.Before(t) {
		f.remind(t)
		return false
	}
	return true
}

// due reports whether t has come, and otherwise asks for a step at t.
func (f *Fleet) due(t time.Time) bool {
	if !f.now.Before(t) {
		return true
	}
	f.deadline = Sooner(f.deadline, t)
	return false
}

// forget drops the records that nothing needs any more.
func (f *Fleet) forget() {
	listed := f.cfg.Timing.CleanDelay
	window := f.longestStep()
	before := len(f.hosts) + len(f.launches)
	restless := len(f.restless)
	f.restless = slices.DeleteFunc(f.restless, func(h *host) bool {
		// An open launch and a policy's StepValue both count done hosts.
		if h.State != Done || !h.Removed || (h.launch != nil && h.launch.Phase != Settled) ||
			!f.due(h.UpdatedAt.Add(listed)) || !f.due(h.LaunchedAt.Add(window)) {
			return false
		}
		f.index.remove(h)
		delete(h.cloud.hosts, h.Instance.ID)
		h.restless = false
		f.journal.drop(HostKind, h.Key())
		return true
	})
	if len(f.restless) < restless {
		f.hosts = slices.DeleteFunc(f.hosts, func(h *host) bool { return !h.restless && h.State == Done })
	}
	f.launches = slices.DeleteFunc(f.launches, func(l *launch) bool {
		if l.Phase != Settled || l.calling || (!l.Judged && slices.ContainsFunc(l.hosts, (*host).live)) {
			return false
		}
		for _, h := range l.hosts {
			h.launch = nil
		}
		delete(f.byToken, l.Token)
		f.journal.drop(LaunchKind, l.Token)
		return true
	})
	if len(f.hosts)+len(f.launches) != before {
		f.forgetTemplates()
	}
	f.forgetClouds()
	f.forgetRequests()
}

func (f *Fleet) longestStep() (d time.Duration) {
	for _, p := range f.cfg.Policies {
		d = max(d, p.StepTime)
	}
	return d
}

// backoff is the wait after n failures in a row, doubling from first to limit.
func backoff(n int, first, limit time.Duration) time.Duration {
	d := first
	for ; n > 1 && d < limit; n-- {
		d *= 2
	}
	return min(d, limit)
}

// inOrder ranges over a map by key, so that a step never depends on chance.
func inOrder[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, k := range slices.Sorted(maps.Keys(m)) {
			if v, ok := m[k]; ok && !yield(k, v) {
				return
			}
		}
	}
}
