package fleet

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// cluster is what is known of the scheduler.
type cluster struct {
	reading
	// observation is the last that succeeded.
	observation *scheduler.Observation
	failure     string
	// unreviewed says that it has not yet been held against the timers.
	unreviewed bool
	// blind are the latest stretches in which it could not be read.
	blind []span

	// unknownIDs are the instance IDs, in lower case, that match no host.
	unknownIDs map[string]bool
	// strangers are the entries with no ID that match no host, by name, with
	// the time since which each has been reachable.
	strangers map[string]time.Time
	// acting says which verbs have a call in flight.
	acting map[scheduler.Verb]bool
}

type span struct{ from, to time.Time }

func (f *Fleet) callObserve(calls *Calls) {
	c := &f.cluster
	if c.inFlight {
		return
	}
	interval := f.cfg.Timing.Update
	if interval == 0 {
		interval = min(max(5*time.Second, 20*c.took()), 30*time.Second)
	}
	next := c.beganAt.Add(interval)
	if c.soon && c.failures == 0 {
		next = earlier(next, c.endedAt.Add(c.took()))
	}
	if f.due(next) {
		c.begin(f.now)
		calls.Observe = true
	}
}

// Observed takes the answer to an observe call.
func (f *Fleet) Observed(o *scheduler.Observation, err error) {
	c := &f.cluster
	if c.failures > 0 {
		c.blind[len(c.blind)-1].to = c.beganAt
	}
	c.end(f.now, err == nil)
	f.stale = true
	if err != nil {
		if c.failures == 1 {
			const kept = 256
			c.blind = append(c.blind[max(len(c.blind)-kept, 0):], span{c.beganAt, c.beganAt})
		}
		c.failure, c.unreviewed = err.Error(), false
		f.report(SourceScheduler, "", &providers.Error{
			Class: ClassScheduler, Code: "ObservationFailed",
			Message: "cannot observe the scheduler, so no host is bought or returned: " + err.Error(),
		}, time.Time{})
		return
	}
	c.observation, c.failure, c.unreviewed = o, "", true

	entries := f.match(o)
	for _, h := range f.hosts {
		f.see(h, entries[h])
	}
	for _, cl := range f.clouds {
		f.watchLink(cl)
	}
}

// lasted reports whether the latest observation shows that something which has
// held since a time has held for a limit. A limit of 0 is never reached, and
// time in which the scheduler could not be read does not count.
func (f *Fleet) lasted(since time.Time, limit time.Duration) bool {
	if limit == 0 || since.IsZero() {
		return false
	}
	elapsed := f.cluster.readAt.Sub(since)
	for _, s := range slices.Backward(f.cluster.blind) {
		if elapsed < limit || !s.to.After(since) {
			break
		}
		elapsed -= min(s.to.Sub(s.from), s.to.Sub(since))
	}
	return elapsed >= limit
}

// see takes a host's entry, which is nil if the observation lacks it.
func (f *Fleet) see(h *host, e *scheduler.Host) {
	old := h.entry
	h.entry = e
	if h.dead() {
		return
	}
	if h.reachable() || (!h.joined() && (e == nil || !e.Busy())) {
		h.abnormalSince, h.warned = time.Time{}, false
	} else if h.abnormalSince.IsZero() {
		h.abnormalSince = f.now
	}
	if e == nil {
		return
	}
	if !h.joined() && (h.reachable() || e.Busy()) {
		f.join(h)
	}
	if !h.joined() {
		return
	}
	if e.Name != h.Name {
		f.index.remove(h)
		h.Name = e.Name
		f.index.add(h)
		f.touch(h)
	}
	if old == nil || e.Jobs != old.Jobs || e.UsedSlots != old.UsedSlots {
		h.steadySince, h.declined = f.now, false
		h.fed = h.fed || (old != nil && e.Jobs > old.Jobs)
	}
	if h.closed && e.Status == scheduler.OK && f.confirmed(h) {
		h.closed = false // someone has opened it, or the closure did not take
		f.failedAct(h)
	}
	switch {
	case e.Busy() && (!h.Worked || !h.IdleSince.IsZero()):
		h.Worked, h.IdleSince, h.offeredSince = true, time.Time{}, time.Time{}
		f.acquit(h)
		f.touch(h)
	case !e.Busy() && h.IdleSince.IsZero():
		h.IdleSince, h.offeredSince = f.now, time.Time{}
		f.touch(h)
	}
}

func (f *Fleet) join(h *host) {
	h.JoinedAt, h.IdleSince = f.now, f.now
	f.touch(h)
	if h.State == Booting {
		f.setState(h, Allocated)
	}
}

// adoptStrays adopts the instances of other owners that match.
func (f *Fleet) adoptStrays(match func(providers.Instance) bool) (adopted int) {
	for _, c := range f.clouds {
		var rest []providers.Instance
		for _, in := range c.strays {
			if !match(in) {
				rest = append(rest, in)
			} else if f.unclaimed(c, in) {
				f.listed(f.newHost(c, in, nil), in)
				adopted++
			}
		}
		c.strays = rest
	}
	return adopted
}
