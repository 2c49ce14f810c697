package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// absencesToGo is how many snapshots in a row must lack an instance before it
// is believed gone.
const absencesToGo = 2

// callSnapshots asks each provider that is due for a snapshot.
func (f *Fleet) callSnapshots(calls *Calls) {
	moving := map[*cloud]bool{}
	for _, h := range f.restless {
		if h.moving() {
			moving[h.cloud] = true
		}
	}
	for _, l := range f.launches {
		if l.Phase != Settled && !l.calling && !l.throttled() {
			moving[l.cloud] = true
		}
	}
	for _, c := range f.clouds {
		if !c.inFlight && (c.failures == 0 || !f.dispensable(c)) && f.due(f.nextSnapshot(c, moving[c])) {
			c.begin(f.now)
			calls.Snapshot = append(calls.Snapshot, SnapshotCall{Provider: c.Name, Query: f.query(c)})
		}
	}
}

// moving says that the cloud is expected to have news of the host.
func (h *host) moving() bool {
	return (h.State == Returning && h.Terminated) || (h.live() && h.absences > 0) ||
		(h.State == Booting && (h.Instance.State != providers.Running || h.Instance.Address == ""))
}

func (f *Fleet) nextSnapshot(c *cloud, moving bool) time.Time {
	switch {
	case !c.retryAt.IsZero():
		return c.retryAt
	case c.begun == 0:
		return f.now
	case c.soon:
		return c.endedAt.Add(c.took())
	}
	next := c.beganAt.Add(f.cfg.Timing.Query)
	if c.surveyAt.After(c.beganAt) && c.surveyAt.Before(next) {
		next = c.surveyAt
	}
	if moving {
		// Quickly at first, then less and less often while nothing happens.
		next = earlier(next, c.endedAt.Add(max(time.Second, c.endedAt.Sub(c.changedAt)/4, 4*c.took())))
	}
	return next
}

// query shares the hosts' records, so nothing may edit one later in the step.
func (f *Fleet) query(c *cloud) providers.Query {
	q := providers.Query{Expected: make([]*providers.Instance, 0, len(c.hosts)), Launches: f.pending(c), Templates: f.survey(c)}
	for _, h := range f.hosts {
		if h.cloud == c && h.live() && !h.Terminated && (h.Seen || !f.young(h)) {
			q.Expected = append(q.Expected, &h.Instance)
		}
	}
	c.expected = len(q.Expected)
	return q
}

func (f *Fleet) young(h *host) bool { return f.now.Sub(h.BootingAt) < providers.VisibilityLag }

// Snapshotted takes the answer to a snapshot call.
func (f *Fleet) Snapshotted(provider string, s providers.Snapshot, err error) {
	c := f.cloud(provider)
	wasDark := c.dark()
	c.end(f.now, err == nil)
	if c.dark() != wasDark || c.begun == 1 {
		f.stale = true
	}
	if err != nil {
		f.snapshotFailed(c, providers.AsError(err))
		return
	}
	if f.signedOut(c) {
		f.release(func(h *Hold) bool { return h.Provider == c.Name && h.Class == providers.Auth })
		f.clearStrikes(c.Name, "")
	}
	c.failure = ""

	var strays []providers.Instance
	slots, listed := map[string]int{}, 0
	known := make([]*host, len(s.Instances))
	for i := range s.Instances {
		known[i] = c.hosts[s.Instances[i].ID]
	}
	incredible := f.incredible(c, known, s.Instances)
	for i, in := range s.Instances {
		h := known[i]
		if h == nil {
			h = f.recognise(c, in)
		}
		again := h != nil && h.listedIn == c.read
		switch {
		case h != nil && incredible && h.lostIn(in.State):
			h.listedIn = c.read
		case h != nil:
			f.listed(h, in)
		case f.unclaimed(c, in):
			strays = append(strays, in)
		}
		if h != nil && !again {
			listed++
			if h.live() {
				slots[h.TemplateID] += h.Shape.Slots
			}
		}
	}
	for _, w := range s.Warnings {
		f.Report(c.Name, w)
	}
	f.reportStrays(c, strays)
	if listed < len(c.hosts) {
		f.countAbsences(c, s.Missing)
	}
	f.settleBySnapshot(c, s.Finished)
	f.takeOffers(c, s, slots)
}

// dark says that the provider cannot be read, so that what it launched could
// not be looked after.
func (c *cloud) dark() bool { return c.read == 0 || (c.failures >= 2 && !c.throttled) }

func (f *Fleet) snapshotFailed(c *cloud, e *providers.Error) {
	if f.dispensable(c) {
		return
	}
	interval := f.cfg.Timing.Query
	wait := backoff(c.failures, 500*time.Millisecond, interval)
	if e.Class == providers.Auth {
		wait = backoff(c.failures, min(interval, 5*time.Second), max(interval, min(f.delay(), 5*time.Minute)))
		if !f.signedOut(c) {
			f.hold(Hold{Provider: c.Name, Class: providers.Auth, Because: because(e)})
		}
	}
	c.throttled = e.Class == providers.Throttle
	c.failure, c.retryAt = e.Error(), f.now.Add(max(wait, e.RetryAfter))
	listing := *e
	listing.Message = "cannot list instances: " + e.Message
	f.report(c.Name, "", &listing, c.retryAt)
}

// recognise finds the host of a listed instance, and adopts one of ours that
// has no record. It returns nil for any other.
func (f *Fleet) recognise(c *cloud, in providers.Instance) *host {
	if h := c.hosts[in.ID]; h != nil {
		return h
	}
	if l := f.byToken[in.Ownership.Launch]; l != nil && l.cloud == c && (l.Phase != Settled || !ended(in.State)) {
		return f.newHost(c, in, l)
	}
	if !f.unclaimed(c, in) {
		return nil
	}
	if in.Ownership.Owner == f.id.Owner || f.cluster.lists(in) {
		return f.newHost(c, in, nil)
	}
	return nil
}

// unclaimed reports whether an instance is a live one of this cluster that no
// other provider looks after. Two providers may list one account and region.
func (f *Fleet) unclaimed(c *cloud, in providers.Instance) bool {
	if ended(in.State) || in.ID == "" || in.Ownership.Cluster != f.cfg.Cluster {
		return false
	}
	if h := f.index.withID(in.ID); h != nil && h.cloud.Type == c.Type && h.Instance.Ownership.Launch == in.Ownership.Launch {
		return false
	}
	return !slices.ContainsFunc(f.clouds, func(o *cloud) bool { return o != c && o.Name == in.Ownership.Provider })
}

func ended(s providers.State) bool { return s == providers.Ending || s == providers.Gone }

func (f *Fleet) reportStrays(c *cloud, strays []providers.Instance) {
	known, counts, samples := map[string]bool{}, map[string]int{}, map[string]string{}
	for _, in := range c.strays {
		known[in.Ownership.Owner] = true
	}
	for _, in := range strays {
		counts[in.Ownership.Owner]++
		samples[in.Ownership.Owner] = min(in.ID, cmp.Or(samples[in.Ownership.Owner], in.ID))
	}
	c.strays = strays
	for owner, n := range inOrder(counts) {
		if known[owner] {
			continue
		}
		f.cluster.soon = true // the scheduler may vouch for them
		f.report(c.Name, "", &providers.Error{Class: ClassStray, Code: "StrayInstances", InstanceID: samples[owner], Message: fmt.Sprintf(
			"%d instances are tagged for cluster %s with owner %q, not ours; they are left alone. If they are ours, run: ebadmin rc adopt %s",
			n, f.cfg.Cluster, owner, owner)}, time.Time{})
	}
}

// countAbsences weighs what a snapshot did not list. Absence alone ends only a
// host that we have terminated; for any other the cloud must have denied it.
func (f *Fleet) countAbsences(c *cloud, missing []string) {
	denied := make(map[*host]bool, len(missing))
	for _, id := range missing {
		if h := c.hosts[id]; h != nil {
			denied[h] = true
		}
	}
	// A cloud that denies all our hosts may be answering for another account.
	suspect := len(denied) == c.expected && (c.expected > 1 || !c.proven)
	for _, h := range f.hosts {
		if h.cloud != c || h.listedIn == c.read || !h.live() {
			continue
		}
		switch {
		case !h.Seen && f.young(h):
			continue
		case h.Terminated && c.read > h.terminatedIn:
		case !denied[h]:
			continue
		case suspect && h.joined() && !f.id.Unscheduled && (h.reachable() || !f.cluster.healthy):
			f.report(c.Name, "", &providers.Error{Class: providers.Transient, Code: "InstancesUnknown", Message: "the cloud knows none of " +
				"our instances, yet the scheduler has not lost them; check that the credentials are for the right account"}, time.Time{})
			continue
		}
		f.stir(h)
		h.absences++
		if h.absences >= absencesToGo || (f.id.Unscheduled && h.Terminated) {
			f.gone(h, nil, "has gone from the cloud")
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// lists reports whether the scheduler has a host with this instance's ID.
func (c *cluster) lists(in providers.Instance) bool {
	return c.unknownIDs[strings.ToLower(in.ID)] || c.unknownIDs[strings.ToLower(cmp.Or(in.Ref, in.ID))]
}
