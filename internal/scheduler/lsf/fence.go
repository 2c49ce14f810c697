package lsf

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
	"github.com/ebroker-project/ebroker/providers"
)

// fenceAge is how long the queues are taken to stay fenced while no job waits for a host.
const fenceAge = 30 * time.Second

// fenceWatch is what observations keep of the fences.
type fenceWatch struct {
	sync.Mutex
	survey *fence.Survey
	// loaded is the last answer of bqueues -l, or nil.
	loaded map[string]*loadedQueue
	readAt time.Time
	// retryAt and lsinfoAt are when bqueues and lsinfo may be run again, once they have hung.
	retryAt, lsinfoAt time.Time
	// barred and notices are what followed from it.
	barred  string
	notices []scheduler.Notice

	// fenced are the queues that do not borrow, and that no template's host would serve.
	fenced []fence.Queue
	// reachedBy has the first of those that reaches a host, or "", by all that the host reports.
	reachedBy map[string]string

	// breaches are the notices of the last observation's jobs, on whatever host.
	breaches map[breach]scheduler.Notice
	// trespasses are its notices of hosts that are plainly borrowed, and doubtful names one that only may be.
	trespasses []scheduler.Notice
	doubtful   string
}

// watchFences adds to an observation what keeps hosts from being bought or used.
func (c *cluster) watchFences(ctx context.Context, o *scheduler.Observation, f *facts, jobs *jobSummary) {
	w := &c.fences
	w.Lock()
	defer w.Unlock()
	classic := c.joinsByHand()
	if w.survey == nil {
		w.survey = fence.New(c.cfg, classic)
	}
	if len(jobs.wanting) > 0 || w.barred != "" || time.Since(w.readAt) >= fenceAge {
		w.readAt = time.Now()
		w.barred, w.notices = c.surveyQueues(ctx, w, f.hosts)
	}
	seen := c.trespasses(w, f, jobs)
	o.Barred, o.IfBorrowed = cmp.Or(w.barred, seen.Barred), seen.IfBorrowed
	o.Notices = slices.Concat(o.Notices, w.notices, seen.Notices)
	if connectorAmong(o.Hosts) != nil && ConnectorInFiles(c.cfg) == nil { // with the flag set, this is a dry run
		o.Barred = "waits until IBM's own connector is off"
		o.Notices = append(o.Notices, scheduler.Notice{Code: "ConnectorOn", Message: "a host is closed_RC, so IBM's own connector is on, and no host is bought; " + turnConnectorOff})
	}
	for i := range o.Hosts {
		o.Hosts[i].Waiting = !classic && mayWait(&o.Hosts[i])
	}
}

// trespasses gives an observation that has only what is wrong with single hosts.
func (c *cluster) trespasses(w *fenceWatch, f *facts, jobs *jobSummary) *scheduler.Observation {
	provenances := sync.OnceValue(func() map[string]*provenance { return c.provenances(w.survey, f) })
	found := c.findBreaches(w, f, jobs.started, provenances)
	c.findOpenHosts(w, f, found)
	o := &scheduler.Observation{Hosts: f.hosts}
	if len(found) > 0 {
		o.IfBorrowed = found
	}
	o = o.WithBorrowed(func(h *scheduler.Host) bool { return provenances()[key(h.Name)].borrowed })
	w.trespasses, w.doubtful = o.Notices, ""
	for _, h := range f.hosts {
		if o.IfBorrowed[h.Name].Barred != "" && w.survey.NamedAsBorrowed(h.Name) && len(c.cfg.LSF.Hosts) > 0 {
			w.doubtful = cmp.Or(w.doubtful, h.Name)
		}
	}
	return o
}

// mayWait reports whether a host looks as one does whose boot script holds sbatchd
// back until we have closed it, or has only our closure.
func mayWait(h *scheduler.Host) bool {
	if h.Status == scheduler.Unavailable {
		return h.InstanceID != "" || strings.EqualFold(h.Detail, "unreach")
	}
	return closedByBadmin(*h) && h.Reason == ""
}

// surveyQueues has a notice for each queue that bars buying.
func (c *cluster) surveyQueues(ctx context.Context, w *fenceWatch, hosts []scheduler.Host) (barred string, notices []scheduler.Notice) {
	const code = "QueueUnfenced"
	if w.survey.Shared("all") {
		return "", nil
	}
	queues, ok := c.placements(ctx, w)
	if !ok {
		return "waits until bqueues says which queues could reach borrowed hosts", []scheduler.Notice{{
			Code: code, Message: "bqueues fails, and there is no lsb.queues to say which queues could reach borrowed hosts, so no host is bought",
		}}
	}
	c.learnNames(ctx, w, queues, hosts)
	var names []string
	var fenced []fence.Queue
	for _, q := range queues {
		if gap := w.survey.Gap(q); gap.Bars {
			names = append(names, q.Name)
			notices = append(notices, scheduler.Notice{Code: code, Message: c.advice(w.survey, q, gap)})
		} else if !w.survey.Shared(q.Name) && len(c.cfg.Queue(q.Name).Hosts) == 0 && len(c.cfg.Templates) > 0 {
			fenced = append(fenced, q)
		}
	}
	if !reflect.DeepEqual(fenced, w.fenced) {
		w.fenced, w.reachedBy = fenced, nil
	}
	const way = " kept off borrowed hosts, or named in EBROKERD_SHARED_QUEUES; `ebrokerd check --live` says how"
	switch {
	case len(names) == 1:
		barred = "waits until queue " + names[0] + " is" + way
	case len(names) > 5:
		barred = fmt.Sprintf("waits until queues %s and %d more are%s", strings.Join(names[:5], ", "), len(names)-5, way)
	case len(names) > 1:
		barred = "waits until queues " + strings.Join(names, ", ") + " are" + way
	}
	return barred, notices
}

// advice tells a queue that lacks its fence from one whose fence LSF has not loaded.
func (c *cluster) advice(survey *fence.Survey, q fence.Queue, gap fence.Gap) string {
	if inFiles := c.cfg.LSF.Queue(q.Name); inFiles != nil && q.Loaded && !survey.Gap(fence.InFiles(inFiles)).Open() {
		return fmt.Sprintf("queue %.60q is fenced in lsb.queues, and not as bqueues -l shows it, so it could run jobs on borrowed hosts; "+
			"run badmin reconfig, and see that LSF takes its HOSTS and RES_REQ", q.Name)
	}
	return fmt.Sprintf("queue %.60q %s", q.Name, survey.Advice(q, gap))
}

// proveFences refutes what would bar buying, and any job or host that the last
// observation found at fault. Any other gap in the files has a warning of its own.
func (c *cluster) proveFences(ctx context.Context, hosts []scheduler.Host) (findings []providers.Finding) {
	const subject = "fences"
	w := &c.fences
	w.Lock()
	defer w.Unlock()
	w.survey = fence.New(c.cfg, c.joinsByHand())
	_, notices := c.surveyQueues(ctx, w, hosts)
	for _, n := range append(notices, w.trespasses...) {
		findings = append(findings, providers.Refutedf(subject, "%s", n.Message))
	}
	switch {
	case findings != nil:
		return findings
	case w.survey.Shared("all"):
		return []providers.Finding{providers.Provedf(subject, "EBROKERD_SHARED_QUEUES lets every queue run on borrowed hosts")}
	case w.doubtful != "":
		return []providers.Finding{providers.Unprovedf(subject, "a queue that does not borrow can reach %s, which is named as borrowed hosts are, "+
			"and is not in the cluster's file; if it is borrowed, it does not report what the fence names", w.doubtful)}
	case w.loaded == nil:
		return []providers.Finding{providers.Provedf(subject, "going by the files, no queue that does not borrow can reach a borrowed host")}
	}
	return []providers.Finding{providers.Provedf(subject, "as LSF has loaded them, no queue that does not borrow can reach a borrowed host")}
}
