package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	// outdatedIn is the observation under way when an administrator last asked
	// hosts back, perhaps having just removed the jobs that they were for.
	outdatedIn int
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

func (c *cluster) outdated() bool { return c.healthy && c.read <= c.outdatedIn }

type span struct{ from, to time.Time }

func (f *Fleet) callObserve(calls *Calls) {
	c := &f.cluster
	if c.inFlight || f.id.Unscheduled {
		return
	}
	next := c.beganAt.Add(f.observationInterval())
	if c.soon && c.failures == 0 {
		next = earlier(next, c.endedAt.Add(c.took()))
	}
	if f.due(next) {
		c.begin(f.now)
		calls.Observe = true
	}
}

func (f *Fleet) observationInterval() time.Duration {
	return cmp.Or(f.cfg.Timing.Update, min(max(5*time.Second, 20*f.cluster.took()), 30*time.Second))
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
			Class: ClassScheduler, Code: codeUnobserved,
			Message: "cannot observe the scheduler, so no host is bought or returned: " + err.Error(),
		}, time.Time{})
		return
	}
	c.observation, c.failure, c.unreviewed = o, "", true
	f.reminder = time.Time{}

	f.match(o)
	for _, cl := range f.clouds {
		cl.link = link{}
	}
	for _, h := range f.hosts {
		f.see(h, h.matched)
		h.matched = nil
		h.cloud.link.count(h)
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
	if elapsed < limit {
		f.remind(f.cluster.readAt.Add(limit - elapsed))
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
		f.edit(h).Inherited = !h.reachable() && e.InstanceID == "" && slices.ContainsFunc(f.namesakes(h), (*host).dead)
	} else if h.Inherited && h.reachable() {
		f.edit(h).Inherited = false
	}
	if !h.joined() {
		return
	}
	if e.Name != h.Name {
		f.index.remove(h)
		f.edit(h).Name = e.Name
		f.index.add(h)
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
		f.work(h)
	case !e.Busy() && h.IdleSince.IsZero():
		f.edit(h).IdleSince, h.offeredSince = f.now, time.Time{}
		f.rest(h)
	}
	if !h.short && h.reachable() {
		f.compare(h, e)
	}
}

func (f *Fleet) work(h *host) {
	f.edit(h)
	h.Worked, h.BusySince, h.IdleSince, h.offeredSince = true, f.now, time.Time{}, time.Time{}
	f.acquit(h)
}

// compare reports a host that has less than its template promised.
func (f *Fleet) compare(h *host, e *scheduler.Host) {
	var lacks []string
	check := func(what string, has *int, promised int) {
		if has != nil && *has < promised {
			lacks = append(lacks, fmt.Sprintf("%d %s, not %d", *has, what, promised))
		}
	}
	if e.Slots > 0 {
		check("slots", &e.Slots, h.Shape.Slots)
	}
	check("MB", e.MemMB, h.Shape.MemMB)
	check("GPUs", e.GPUs, h.Shape.GPUs)
	h.short = len(lacks) > 0
	if h.short {
		f.report(h.Provider, h.TemplateID, &providers.Error{Class: providers.BadTemplate, Code: "HostShortfall", Message: fmt.Sprintf(
			"host %s has less than its template says: %s; jobs that need the rest will not start on it", h.label(), strings.Join(lacks, "; "))}, time.Time{})
	}
}

func (f *Fleet) join(h *host) {
	f.edit(h)
	h.JoinedAt, h.IdleSince = f.now, f.now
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
