package lsf

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// maxPolls is how many times one action checks whether jobs have left their hosts.
// Other reclaimed hosts wait meanwhile, so it gives up early and is called again.
const maxPolls = 15

// maxRequeueTries is how many times brequeue -e is run on a job that has ended. If
// the job has not come back by then, it must have finished by itself.
const maxRequeueTries = 3

// cannotRequeue is what brequeue -e says of a job that succeeded, or is forgotten.
var cannotRequeue = regexp.MustCompile(`(?i)no matching job|> is not found|already finished|exception action`)

// leavingJob is a job that must leave a host.
type leavingJob struct {
	from scheduler.Target
	// terminate says that it is to end, and not to run again.
	terminate bool
	// These say what has been tried.
	signalled, forced bool
	requeueTries      int
}

// leavingJobs are the jobs not yet seen to be requeued, by ID. They are kept after
// an action fails, because a job that has been killed is no longer listed on its
// host, and the next action would not find it.
type leavingJobs struct {
	mu   sync.Mutex
	jobs map[string]*leavingJob
}

func (e *leavingJobs) take(instances map[string]bool) map[string]*leavingJob {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := map[string]*leavingJob{}
	for job, v := range e.jobs {
		if instances[v.from.InstanceID] {
			taken[job] = &leavingJob{from: v.from, terminate: v.terminate}
			delete(e.jobs, job)
		}
	}
	return taken
}

func (e *leavingJobs) keep(jobs map[string]*leavingJob) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.Copy(e.jobs, jobs)
}

// requeue returns once the jobs have left, but for those that may not be rerun and
// can still finish. LSF only queues the signal, and a job whose host dies before it
// arrives is ended, not requeued.
func (a *action) requeue(ctx context.Context, hosts []listedHost) error {
	byName, instances := map[string]listedHost{}, map[string]bool{}
	for _, s := range hosts {
		byName[key(s.entry.Name)], instances[s.InstanceID] = s, true
	}
	leaving := a.leavingJobs.take(instances)
	defer a.leavingJobs.keep(leaving)
	if len(leaving) == 0 && !slices.ContainsFunc(hosts, func(s listedHost) bool { return s.entry.Busy() }) {
		return nil
	}
	var failure error
	for poll := 1; ; poll++ {
		statuses, err := a.trackJobs(ctx, byName, leaving)
		if err != nil || len(leaving) == 0 {
			return err
		}
		if poll == maxPolls {
			break
		}
		failure = cmp.Or(a.signalJobs(ctx, leaving, statuses), failure)
		select {
		case <-ctx.Done():
			return cmp.Or(failure, context.Cause(ctx))
		case <-time.After(a.pause):
		}
	}
	for _, job := range slices.Sorted(maps.Keys(leaving)) {
		a.fail(leaving[job].from, cmp.Or(failure, fmt.Errorf("job %s has not left it", job)))
	}
	return nil
}

// jobOnHost is a job that is on one of an action's hosts.
type jobOnHost struct {
	from       listedHost
	status     string
	terminate  bool
	rerunnable bool
}

// lost reports whether LSF has no contact with a host that the job needs.
func (j jobOnHost) lost() bool {
	return j.status == "UNKWN" || j.status == "ZOMBI" || j.from.unavailable()
}

// jobsOn lists the hosts' jobs, and drops from leaving those that are now elsewhere.
func (a *action) jobsOn(ctx context.Context, hosts map[string]listedHost, leaving map[string]*leavingJob) (map[string]jobOnHost, error) {
	found := map[string]jobOnHost{}
	see := func(j *job) {
		if j.finished() || (j.pending() && len(leaving) == 0) {
			return
		}
		id := name(j.id, j.index)
		for host := range j.slotsByHost() {
			// With its index unread, the ID would stand for the whole array.
			if from, ours := hosts[host]; ours && !j.pending() && j.index >= 0 && !found[id].lost() {
				action := cmp.Or(a.policy.application(j.application).Reclaim, a.policy.queue(j.queue).Reclaim)
				found[id] = jobOnHost{from, j.status, action == config.Terminate, j.rerunnable}
			}
		}
		if _, stays := found[id]; !stays {
			delete(leaving, id)
		}
	}
	err := a.jobsOfHosts(ctx, namesOf(slices.Collect(maps.Values(hosts))), see)
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(leaving)), func(id string) bool { return found[id].status != "" })
	for chunk := range slices.Chunk(gone, perCommand) {
		if err == nil {
			err = a.jobs(ctx, see, chunk...)
		}
	}
	if err != nil { // one host or job that LSF has forgotten fails the command
		clear(found)
		err = a.jobs(ctx, see)
	}
	return found, err
}

// jobsOfHosts yields a job once for each command that lists it. volclava takes only one host in each.
func (a *action) jobsOfHosts(ctx context.Context, names []string, yield func(*job)) error {
	most := perCommand
	if a.lacks(jsonOutput) {
		most = 1
	}
	slices.Sort(names)
	for chunk := range slices.Chunk(names, most) {
		if err := a.jobs(ctx, yield, "-m", strings.Join(chunk, " ")); err != nil {
			return err
		}
	}
	return nil
}

// trackJobs adds to leaving the jobs that must leave the hosts, and drops those that
// need nothing more. It gives the status of each job that is still on a host.
func (a *action) trackJobs(ctx context.Context, hosts map[string]listedHost, leaving map[string]*leavingJob) (map[string]string, error) {
	found, err := a.jobsOn(ctx, hosts, leaving)
	if err != nil {
		return nil, err
	}
	var unread []string
	if !a.lacks(jsonOutput) {
		unread = slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(id string) bool { return leaving[id] != nil || found[id].terminate })
	}
	rerunnable, err := a.rerunnable(ctx, unread)
	for _, id := range unread {
		if _, shown := rerunnable[id]; !shown {
			a.fail(found[id].from.Target, cmp.Or(err, fmt.Errorf("bjobs %s does not show job %s: %w", unformatted, id, errCut)))
			delete(found, id) // it is not touched while it may be rerunnable
		}
	}
	statuses := map[string]string{}
	for id, j := range found {
		statuses[id] = j.status
		again := (j.rerunnable || rerunnable[id]) && !j.terminate
		if leaving[id] == nil && (again || j.terminate || j.lost()) {
			leaving[id] = &leavingJob{from: j.from.Target, terminate: !again}
		}
	}
	maps.DeleteFunc(leaving, func(id string, e *leavingJob) bool {
		return statuses[id] == "" && (e.terminate || e.requeueTries == maxRequeueTries)
	})
	return statuses, nil
}

// signalJobs runs the next command that each job needs. A job whose host does not
// answer can only be killed with bkill -r, and then requeued with brequeue -e.
func (a *action) signalJobs(ctx context.Context, leaving map[string]*leavingJob, statuses map[string]string) (failure error) {
	var requeue, kill, force, ended []string
	for _, id := range slices.Sorted(maps.Keys(leaving)) {
		switch e, status := leaving[id], statuses[id]; {
		case status == "":
			ended = append(ended, id)
		case status == "UNKWN" || status == "ZOMBI":
			if !e.forced {
				e.forced, force = true, append(force, id)
			}
		case e.signalled:
		case e.terminate:
			e.signalled, kill = true, append(kill, id)
		default:
			e.signalled, requeue = true, append(requeue, id)
		}
	}
	run := func(jobs []string, program string, options ...string) {
		for chunk := range slices.Chunk(jobs, perCommand) {
			failure = cmp.Or(failure, a.command(program, slices.Concat(options, chunk)...).Run(ctx))
		}
	}
	run(requeue, "brequeue")
	run(kill, "bkill")
	run(force, "bkill", "-r")
	for chunk := range slices.Chunk(ended, perCommand) {
		err := a.command("brequeue", slices.Concat([]string{"-e"}, chunk)...).Run(ctx)
		if err != nil && !cannotRequeue.MatchString(err.Error()) {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, id := range chunk {
			leaving[id].requeueTries++
		}
	}
	return failure
}
