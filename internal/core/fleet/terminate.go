package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// reclaimOverdue is how long past its notice an instance is left for the cloud to end.
const reclaimOverdue = 2 * time.Minute

// callTerminate ends the returning hosts that the cloud is not known to be ending.
func (f *Fleet) callTerminate(calls *Calls) {
	batches := map[*cloud][]providers.Instance{}
	for _, h := range f.hosts.active {
		switch h.Termination {
		case ConsoleDue:
			h.setTermination(ReadingConsole)
			calls.Console = append(calls.Console, ConsoleCall{Provider: h.Provider, Instance: h.Instance})
		case NotSent:
			if h.State != Returning {
				continue
			}
			verdict, at := f.mayTerminate(h), h.terminateAt()
			if verdict == no {
				continue
			}
			f.wakeAt(at)
			switch {
			case !f.passed(at):
			case verdict == ifFresh && (!f.cluster.justRead || f.cluster.readAt.Before(at)):
				f.cluster.soon = true
			default:
				h.setTermination(Sent)
				batches[h.cloud] = append(batches[h.cloud], h.Instance)
			}
		case ReadingConsole, Sent, Accepted:
		}
	}
	for _, c := range f.clouds.all {
		if instances := batches[c]; instances != nil {
			calls.Terminate = append(calls.Terminate, TerminateCall{Provider: c.Name, Instances: instances})
		}
	}
}

// permission says whether a host may be terminated.
type permission int

const (
	no permission = iota
	// ifFresh holds only on an observation that has just been answered, and that began once the call was due.
	ifFresh
	yes
)

// mayTerminate is the last guard before a terminate, the first or a repeat. A
// cloud may take hours to accept one, and a host that was written off can
// join, or be opened, and get a job in that time.
func (f *Fleet) mayTerminate(h *host) permission {
	c, e := &f.cluster, h.Eviction
	switch {
	case f.accountInDoubt(h.cloud):
		return no
	case h.Cause == Lost || h.Instance.State == providers.Stopped || h.leftToCloud() || f.id.Unscheduled:
		return yes
	case e.begun(f.now) && !e.OnSilence:
		// An administrator or the cloud has decided, so this does not wait for a scheduler that is down.
		if h.busy() && !h.evicted(f.now) {
			return no
		}
		if h.terminateRetry.failures == 0 || h.Cause == Reclaimed || !c.healthy() {
			return yes
		}
		return ifFresh
	case f.control.ReturnsPaused || f.mayServeTwin(h) || !c.upToDateOn(h):
		return no
	case h.joined() && !h.shut():
		return no
	case h.entry == nil:
		return freshIf(f.showsAbsentAndEmpty(h))
	case h.busy():
		return freshIf(f.hardLimitApplies(h) && h.evicted(f.now))
	}
	// A scheduler may refuse to close a host that it has never heard from.
	return freshIf(!h.takesJobs() || (!h.joined() && h.actsKeepFailing()))
}

func freshIf(so bool) permission {
	if so {
		return ifFresh
	}
	return no
}

// leftToCloud says that the cloud has given notice, and is to end the instance itself.
func (h *host) leftToCloud() bool { return h.Cause == Reclaimed && h.cloud.traits.LeaveReclaimed }

// terminateAt is the earliest time for the next terminate call.
func (h *host) terminateAt() time.Time {
	if overdue := h.Instance.ReclaimAt.Add(reclaimOverdue); h.leftToCloud() && overdue.After(h.terminateRetry.at) {
		return overdue
	}
	return h.terminateRetry.at
}

// markAccepted takes the cloud's word that a host's instance is ending.
func (h *host) markAccepted() {
	if !h.terminated() {
		h.setTermination(h.Termination.afterAcceptance())
		h.acceptedIn = h.cloud.begun
	}
}

// Terminated takes the answer to a terminate call.
func (f *Fleet) Terminated(call TerminateCall, failures []*providers.Error) {
	c := f.clouds.get(call.Provider)
	c.changedAt = f.now
	byInstance := make(map[string]*providers.Error, len(failures))
	for _, e := range failures {
		byInstance[e.InstanceID] = e
	}
	// refusal is the hosts that failed with one code, of which host is the last.
	type refusal struct {
		hosts int
		host  *host
		err   *providers.Error
	}
	refusals := map[string]refusal{}
	for _, in := range call.Instances {
		h := c.hosts[in.ID]
		if h == nil {
			continue
		}
		e := cmp.Or(byInstance[in.ID], byInstance[""]) // with no ID, the whole call failed
		h.terminateAnswered(e, f.now)
		if e != nil {
			refusals[because(e)] = refusal{refusals[because(e)].hosts + 1, h, e}
		}
	}
	for _, r := range inOrder(refusals) {
		e := *r.err
		e.Message = fmt.Sprintf("cannot terminate %d instances, %s among them, and will try again: %s", r.hosts, r.host.Instance.ID, e.Message)
		e.InstanceID = ""
		if len(call.Instances) == 1 {
			e.InstanceID = r.host.Instance.ID
		}
		f.errors.Report(c.Name, "", &e, r.host.terminateRetry.at)
	}
}

// terminateAnswered is given nil if the call was accepted.
func (h *host) terminateAnswered(e *providers.Error, now time.Time) {
	r := &h.terminateRetry
	if e == nil || !e.Paced {
		r.failures++ // an accepted call that must be repeated has failed too
	}
	r.at = now.Add(backoff(r.failures, 500*time.Millisecond, 2*time.Minute))
	if e == nil {
		h.markAccepted()
		return
	}
	if e.RetryAfter > 0 {
		r.at = now.Add(e.RetryAfter)
	}
	h.setTermination(h.Termination.afterRefusal())
}
