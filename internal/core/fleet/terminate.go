package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// reclaimOverdue is how long past its notice an instance is left for the cloud to end.
const reclaimOverdue = 2 * time.Minute

// callTerminate ends the returning hosts that the cloud is not known to be ending.
func (f *Fleet) callTerminate(calls *Calls) {
	batches := map[*cloud][]providers.Instance{}
	for _, h := range f.restless {
		switch {
		case h.Autopsy:
			if !h.autopsy {
				h.autopsy = true
				calls.Console = append(calls.Console, ConsoleCall{Provider: h.Provider, Instance: h.Instance})
			}
		case h.State == Returning && !h.Terminated && !h.terminate.inFlight && f.mayEnd(h) && f.due(h.terminate.retryAt):
			h.terminate.inFlight = true
			batches[h.cloud] = append(batches[h.cloud], h.Instance)
		}
	}
	for _, c := range f.clouds {
		if instances := batches[c]; instances != nil {
			calls.Terminate = append(calls.Terminate, TerminateCall{Provider: c.Name, Instances: instances})
		}
	}
}

// mayEnd is the last guard before a terminate, the first or a repeat. A cloud
// may take hours to accept one, and a host that was written off can join, or
// be opened, and get a job in that time.
func (f *Fleet) mayEnd(h *host) bool {
	switch {
	case h.Cause == Lost:
		return true
	case h.Cause == Reclaimed && h.cloud.traits.LeaveReclaimed:
		return f.due(h.Instance.ReclaimAt.Add(reclaimOverdue))
	case !h.EvictAt.IsZero() && !f.now.Before(h.EvictAt):
		return f.id.Unscheduled || !h.busy() || f.evicted(h)
	case f.id.Unscheduled:
		return true
	case f.control.ReturnsPaused || h.doubted:
		return false
	default:
		// A scheduler may refuse to close a host that it has never heard from.
		return f.confirmed(h) && !h.busy() && (!h.open() || (!h.joined() && h.act.failures >= triesBeforeEviction))
	}
}

func (f *Fleet) markTerminated(h *host) {
	if !h.Terminated {
		f.edit(h)
		h.Terminated, h.terminatedIn = true, h.cloud.begun
	}
}

// Terminated takes the answer to a terminate call.
func (f *Fleet) Terminated(call TerminateCall, failures []*providers.Error) {
	c := f.cloud(call.Provider)
	c.changedAt = f.now
	failed := make(map[string]*providers.Error, len(failures))
	for _, e := range failures {
		failed[e.InstanceID] = e
	}
	counts, samples := map[string]int{}, map[string]*host{}
	for _, in := range call.Instances {
		h := c.hosts[in.ID]
		if h == nil {
			continue
		}
		e := failed[in.ID]
		if e == nil {
			e = failed[""] // the whole call
		}
		t := &h.terminate
		t.inFlight = false
		if e == nil || !e.Paced {
			t.failures++ // an accepted call that must be repeated has failed too
		}
		t.retryAt = f.now.Add(backoff(t.failures, 500*time.Millisecond, 2*time.Minute))
		if e == nil {
			f.markTerminated(h)
			continue
		}
		if e.RetryAfter > 0 {
			t.retryAt = f.now.Add(e.RetryAfter)
		}
		failed[in.ID] = e
		counts[because(e)]++
		samples[because(e)] = h
	}
	for code, h := range inOrder(samples) {
		e := *failed[h.Instance.ID]
		e.Message = fmt.Sprintf("cannot terminate %d instances, %s among them, and will try again: %s", counts[code], h.Instance.ID, e.Message)
		e.InstanceID = ""
		if len(call.Instances) == 1 {
			e.InstanceID = h.Instance.ID
		}
		f.report(c.Name, "", &e, h.terminate.retryAt)
	}
}
