package lsf

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// requeueLooks is how often one action looks whether jobs have left their
// hosts. Other hosts' notices wait meanwhile, so it gives up soon, to be repeated.
const requeueLooks = 15

// revivals is how often a job that has ended is asked back before it is taken
// to have finished by itself.
const revivals = 3

// beyondRevival is what brequeue -e says of a job that succeeded, or is forgotten.
var beyondRevival = regexp.MustCompile(`(?i)no matching job|> is not found|already finished|exception action`)

// evictee is a job that must leave a host.
type evictee struct {
	from scheduler.Target
	// terminate is RC_RECLAIM_ACTION=TERMINATE.
	terminate bool
	// These say what has been tried.
	signalled, forced bool
	revived           int
}

// evictees are those not yet seen safe, by job. They outlast an action that
// fails, since a job that has been ended is on no host to be found by.
type evictees struct {
	mu   sync.Mutex
	jobs map[string]*evictee
}

func (e *evictees) take(instances map[string]bool) map[string]*evictee {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := map[string]*evictee{}
	for job, v := range e.jobs {
		if instances[v.from.InstanceID] {
			taken[job] = &evictee{from: v.from, terminate: v.terminate}
			delete(e.jobs, job)
		}
	}
	return taken
}

func (e *evictees) keep(jobs map[string]*evictee) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.Copy(e.jobs, jobs)
}

// requeue returns once the jobs have left. LSF only queues the signal, and a
// job whose host dies before it arrives is ended, not requeued.
func (a *action) requeue(ctx context.Context, hosts []subject) error {
	byName, instances := map[string]scheduler.Target{}, map[string]bool{}
	for _, s := range hosts {
		byName[key(s.entry.Name)], instances[s.InstanceID] = s.Target, true
	}
	open := a.evictees.take(instances)
	defer a.evictees.keep(open)
	if len(open) == 0 && !slices.ContainsFunc(hosts, func(s subject) bool { return s.entry.Busy() }) {
		return nil
	}
	var failure error
	for look := 1; ; look++ {
		statuses, err := a.follow(ctx, byName, open)
		if err != nil || len(open) == 0 {
			return err
		}
		if look == requeueLooks {
			break
		}
		failure = cmp.Or(a.push(ctx, open, statuses), failure)
		select {
		case <-ctx.Done():
			return cmp.Or(failure, context.Cause(ctx))
		case <-time.After(a.pause):
		}
	}
	for _, job := range slices.Sorted(maps.Keys(open)) {
		a.fail(open[job].from, cmp.Or(failure, fmt.Errorf("job %s has not left it", job)))
	}
	return nil
}

// follow adds the jobs that are on the hosts to open, and drops those that are
// safe. It gives the status of each that is still on one.
func (a *action) follow(ctx context.Context, hosts map[string]scheduler.Target, open map[string]*evictee) (map[string]string, error) {
	statuses := map[string]string{}
	err := a.jobs(ctx, func(j *job) {
		if j.finished() || (j.pending() && len(open) == 0) {
			return
		}
		id := name(j.id, j.index)
		for host := range j.slotsByHost() {
			// With its index unread, the ID would stand for the whole array.
			if from, ours := hosts[host]; ours && !j.pending() && j.index >= 0 {
				action := cmp.Or(a.policy.application(j.application).Reclaim, a.policy.queue(j.queue).Reclaim)
				open[id] = cmp.Or(open[id], &evictee{from: from, terminate: action == config.Terminate})
				statuses[id] = j.status
				return
			}
		}
		delete(open, id)
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(open, func(id string, e *evictee) bool {
		return statuses[id] == "" && (e.terminate || e.revived == revivals)
	})
	return statuses, nil
}

// push takes each job a step further. One whose host does not answer can only
// be ended by force, and then be asked back.
func (a *action) push(ctx context.Context, open map[string]*evictee, statuses map[string]string) (failure error) {
	var requeue, kill, force, revive []string
	for _, id := range slices.Sorted(maps.Keys(open)) {
		switch e, status := open[id], statuses[id]; {
		case status == "":
			revive = append(revive, id)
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
	for chunk := range slices.Chunk(revive, perCommand) {
		err := a.command("brequeue", slices.Concat([]string{"-e"}, chunk)...).Run(ctx)
		if err != nil && !beyondRevival.MatchString(err.Error()) {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, id := range chunk {
			open[id].revived++
		}
	}
	return failure
}
