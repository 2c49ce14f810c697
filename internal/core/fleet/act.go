package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// triesBeforeEviction is how often closing or requeueing may fail before a
// host that must go is terminated all the same.
const triesBeforeEviction = 3

// callScheduler batches the actions that hosts need. Each verb has one call in
// flight at most, so that a slow scheduler gets larger batches and not more.
func (f *Fleet) callScheduler(calls *Calls) {
	if f.id.Unscheduled {
		return
	}
	batches := map[scheduler.Verb][]scheduler.Target{}
	for _, h := range f.restless {
		if h.Removed || h.act.inFlight {
			continue
		}
		if h.State == Draining && f.evicted(h) {
			f.setState(h, Returning)
		}
		verb := f.verbFor(h)
		if verb == "" || f.cluster.acting[verb] || !f.due(h.act.retryAt) || f.namesakeBusy(h, verb) {
			continue
		}
		if verb == scheduler.Close && !h.Closure {
			f.edit(h).Closure = true
		}
		h.act.inFlight = true
		batches[verb] = append(batches[verb], f.target(h))
	}
	for _, verb := range []scheduler.Verb{scheduler.Close, scheduler.Requeue, scheduler.Open, scheduler.Admit, scheduler.Remove} {
		if hosts := batches[verb]; hosts != nil {
			f.cluster.acting[verb] = true
			calls.Act = append(calls.Act, ActCall{Verb: verb, Hosts: hosts})
		}
	}
}

// evicted reports whether a host that may be ended under its jobs is ready for it.
func (f *Fleet) evicted(h *host) bool {
	if h.EvictAt.IsZero() || !f.due(h.EvictAt) {
		return false
	}
	return h.Requeued || h.displaced || f.contested(h) || h.act.failures >= triesBeforeEviction
}

// verbFor is the next thing that the scheduler must do to a host, if any.
func (f *Fleet) verbFor(h *host) scheduler.Verb {
	switch {
	case h.dead():
		return f.lastRites(h)
	case h.State == Booting || h.State == Allocated:
		if !h.Admitted && h.named() && (h.State == Booting || !h.adopted) && f.hookFor(h) == "" && !h.unprepared() {
			return scheduler.Admit
		}
		if h.State == Allocated && h.Closure && !h.displaced {
			return scheduler.Open
		}
		return ""
	case h.displaced || (!h.joined() && h.entry == nil):
		return "" // whatever has its name is not this host
	case f.cluster.read == 0:
		return "" // after a restart, it is not yet known whose its name is
	case h.State == Returning && !h.open() && (!h.waitsForJobs() || h.EvictAt.IsZero()):
		return ""
	case !h.closed && (h.Closure || h.entry == nil || h.entry.Status != scheduler.Closed):
		return scheduler.Close
	case !h.EvictAt.IsZero() && !h.Requeued && f.due(h.EvictAt) && !f.drained(h) && !f.contested(h):
		return scheduler.Requeue
	}
	return ""
}

// open says that a job could start on it: now, or as soon as it can be reached.
func (h *host) open() bool {
	return h.entry != nil && (h.entry.Status == scheduler.OK || (h.entry.Status == scheduler.Unavailable && !h.closed && !h.Terminated))
}

// contested reports whether the jobs of a host's entry could be those of
// another host that has its name.
func (f *Fleet) contested(h *host) bool {
	return h.reachable() && h.entry.InstanceID == "" &&
		slices.ContainsFunc(f.namesakes(h), func(o *host) bool { return !o.dead() })
}

// lastRites takes a dead host out of the cluster. Its name may be another's by
// now, so nothing is done until an observation has shown whose it is.
func (f *Fleet) lastRites(h *host) scheduler.Verb {
	switch {
	case !f.confirmed(h):
		return ""
	case f.contested(h) && h.entry.Busy():
		return ""
	case h.entry != nil && h.entry.Busy() && !h.Requeued:
		if !h.closed && h.entry.Status == scheduler.OK && h.act.failures < triesBeforeEviction {
			return scheduler.Close // or its jobs could be sent straight back
		}
		return scheduler.Requeue
	case h.State != Done:
		if h.entry != nil && h.entry.Status == scheduler.OK && !h.closed {
			return scheduler.Close
		}
		return ""
	case f.hookFor(h) != "":
		return ""
	case h.entry == nil && (h.displaced || h.Name == "" || slices.ContainsFunc(f.namesakes(h), (*host).live)):
		f.bequeath(h)
		f.edit(h).Removed = true
		return ""
	case h.entry != nil && h.entry.InstanceID == "" && f.bequeath(h):
		return ""
	}
	return scheduler.Remove
}

// bequeath leaves a dead host's entry to a live host of the same name, if
// there is one. It could join and get a job at any moment, and a removal by
// name would then strike it.
func (f *Fleet) bequeath(h *host) bool {
	for _, heir := range f.namesakes(h) {
		if heir.live() && (heir.entry == nil || heir.entry.InstanceID == "") {
			f.edit(heir).Closure = heir.Closure || h.Closure
			f.edit(h).Removed = true
		}
	}
	return h.Removed
}

// namesakeBusy keeps the admission of a host and the removal of an earlier one
// with its name from crossing. Where both are due, the removal goes first.
func (f *Fleet) namesakeBusy(h *host, verb scheduler.Verb) bool {
	return (verb == scheduler.Admit || verb == scheduler.Remove) &&
		slices.ContainsFunc(f.namesakes(h), func(o *host) bool {
			return o.act.inFlight || (verb == scheduler.Admit && o.State == Done && o.act.failures < triesBeforeEviction && !f.contested(o))
		})
}

func (f *Fleet) target(h *host) scheduler.Target {
	t := scheduler.Target{
		Name: h.Name, Address: h.Instance.Address, InstanceID: h.Instance.ID,
		Provider: h.Provider, TemplateID: h.TemplateID, Account: h.Account,
		Shape: h.Shape, Rank: len(f.templates.all),
	}
	if h.entry != nil {
		t.Name = h.entry.Name
	}
	if h.template != nil {
		t.Template, t.Rank = h.template.Template, h.template.rank
	}
	return t
}

// Acted takes the answer to an act call.
func (f *Fleet) Acted(call ActCall, err error) {
	delete(f.cluster.acting, call.Verb)
	partial, _ := errors.AsType[*scheduler.PartialError](err)
	failed := map[string]bool{}
	if partial != nil {
		for _, id := range partial.InstanceIDs {
			failed[id] = true
		}
	}
	for _, t := range call.Hosts {
		h := f.host(t.Provider, t.InstanceID)
		if h == nil {
			continue
		}
		h.act.inFlight = false
		if err != nil && (partial == nil || failed[t.InstanceID]) {
			f.failedAct(h)
			if h.dead() {
				h.changedIn = f.cluster.begun // by the next try, its name may be another's
			}
		} else {
			f.did(h, call.Verb)
		}
	}
	if err != nil {
		f.report(SourceScheduler, "", &providers.Error{
			Class: ClassScheduler, Code: "ActionFailed." + string(call.Verb),
			Message: fmt.Sprintf("cannot %s %s, and will try again: %v", call.Verb, describe(call.Hosts), err),
		}, time.Time{})
	}
}

func (f *Fleet) failedAct(h *host) {
	h.act.failures++
	h.act.retryAt = f.now.Add(backoff(h.act.failures, 500*time.Millisecond, time.Minute))
}

func (f *Fleet) did(h *host, verb scheduler.Verb) {
	switch verb {
	case scheduler.Admit:
		f.edit(h).Admitted, h.admittedAt = true, f.now
	case scheduler.Close:
		// A host that was reopened meanwhile keeps its Closure, and is opened next.
		h.closed = h.State != Allocated
		f.lookAgain(h)
		return
	case scheduler.Open:
		f.edit(h).Closure, h.closed, h.openedIn = h.State != Allocated, false, f.cluster.begun
		f.lookAgain(h)
	case scheduler.Requeue:
		f.edit(h).Requeued = h.State != Allocated // one that was reopened meanwhile will get other jobs
		f.lookAgain(h)
	case scheduler.Remove:
		f.edit(h).Removed, h.entry = h.State == Done, nil
		for _, o := range f.namesakes(h) {
			if o.State == Booting && o.Admitted {
				f.edit(o).Admitted = false // its admission went with the name
			}
		}
	}
	h.act = attempt{}
}

func describe(hosts []scheduler.Target) string {
	if len(hosts) == 1 {
		return "host " + hosts[0].Name
	}
	return fmt.Sprintf("%s and %d other hosts", hosts[0].Name, len(hosts)-1)
}
