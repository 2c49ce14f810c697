package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// reclaimOverdue is how long past its notice an instance is left for the cloud to end.
const reclaimOverdue = 2 * time.Minute

// callTerminate ends the returning hosts that the cloud is not known to be ending.
func (f *Fleet) callTerminate(calls *Calls) {
	due := map[*cloud][]*host{}
	for _, h := range f.hosts.active {
		switch h.Termination {
		case ConsoleDue:
			h.setTermination(ReadingConsole)
			calls.Console = append(calls.Console, ConsoleCall{Provider: h.Provider, Instance: h.Instance})
		case NotSent:
			if h.State != Returning {
				continue
			}
			verdict := f.mayTerminate(h)
			at, known := h.terminateAt()
			if verdict == no || !known {
				continue
			}
			f.wakeAt(at)
			switch {
			case !f.passed(at):
			case verdict == ifFresh && (!f.cluster.justRead || f.cluster.readAt.Before(at)):
				f.cluster.soon = true
			default:
				due[h.cloud] = append(due[h.cloud], h)
			}
		case ReadingConsole, Sent, Accepted:
		}
	}
	for _, c := range f.clouds.all {
		calls.Terminate = append(calls.Terminate, c.beginTerminates(due[c], f.now)...)
	}
}

// beginTerminates makes a call for the untried hosts, and one for each rank of the others.
func (c *cloud) beginTerminates(due []*host, now time.Time) (calls []TerminateCall) {
	for len(due) > 0 {
		hosts, b := c.terminates.pick(due, terminateRetryOf, c.failures > 0, now)
		c.terminates.begin(b)
		call := TerminateCall{Provider: c.Name, batch: b}
		for _, h := range hosts {
			h.setTermination(Sent)
			call.Instances = append(call.Instances, h.Instance)
		}
		calls = append(calls, call)
		due = slices.DeleteFunc(due, func(h *host) bool {
			_, known := h.terminateAt()
			return h.Termination == Sent || !known
		})
	}
	return calls
}

func terminateRetryOf(h *host) *retry { return &h.terminateRetry }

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
		if h.terminateRetry.untried() || h.Cause == Reclaimed || !c.healthy() {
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

// terminateAt is the earliest time for the next terminate call. It is not known
// while the host waits for the answer to another's.
func (h *host) terminateAt() (at time.Time, known bool) {
	at, known = h.cloud.terminates.dueAt(&h.terminateRetry)
	if overdue := h.Instance.ReclaimAt.Add(reclaimOverdue); h.leftToCloud() && overdue.After(at) {
		at = overdue
	}
	return at, known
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
	limit, blamed := c.judgeTerminate(call, byInstance, f.now)
	// refusal is the hosts that failed with one code, of which host is the last.
	type refusal struct {
		hosts int
		host  *host
		err   *providers.Error
	}
	refusals := map[string]refusal{}
	var answers []terminateAnswer
	for _, in := range call.Instances {
		h := c.hosts[in.ID]
		if h == nil {
			continue
		}
		e := cmp.Or(byInstance[in.ID], byInstance[""]) // with no ID, the whole call failed
		if e == nil || e.Class != providers.Throttle {
			h.terminateRetry.limit = limit
		}
		if blamed {
			h.terminateAnswered(e, f.now)
		} else {
			h.terminateRetry.at = f.now.Add(e.RetryAfter)
			h.setTermination(h.Termination.afterRefusal())
		}
		answers = append(answers, terminateAnswer{h, e})
		if e != nil {
			refusals[because(e)] = refusal{refusals[because(e)].hosts + 1, h, e}
		}
	}
	f.recordTerminates(c, answers)
	for _, r := range inOrder(refusals) {
		e := *r.err
		e.Message = fmt.Sprintf("cannot terminate %d instances, %s among them, and will try again: %s", r.hosts, r.host.Instance.ID, e.Message)
		e.InstanceID = ""
		if len(call.Instances) == 1 && !call.batch.standsForOthers() {
			e.InstanceID = r.host.Instance.ID
		}
		f.errors.Report(c.Name, "", &e, r.host.terminateRetry.at)
	}
}

// judgeTerminate tells the splitter how a call went, and gives its answer. The
// call has failed whole if no error says that an instance itself was refused.
func (c *cloud) judgeTerminate(call TerminateCall, byInstance map[string]*providers.Error, now time.Time) (limit int, blamed bool) {
	whole := true
	for _, in := range call.Instances {
		e := cmp.Or(byInstance[in.ID], byInstance[""])
		if e == nil {
			c.terminates.worked(call.batch)
			return 0, true
		}
		if e.Class == providers.Throttle || (e.InstanceID != "" && e.Class != providers.Transient) {
			whole = false
		}
	}
	if whole {
		return c.terminates.failed(call.batch, now)
	}
	c.terminates.answered(call.batch)
	return 0, true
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
