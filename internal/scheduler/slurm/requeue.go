package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
)

// requeue has Slurm treat the nodes as failed, which requeues the jobs that allow it
// and ends the others, without waiting for hosts that may be gone. A node that answers
// and has a job of the second kind stays up for it, and has its other jobs requeued.
func (a *attempt) requeue(ctx context.Context, hosts []borrowed) {
	// Drain first: a node that is down but not drained returns to service when it
	// answers.
	a.close(ctx, slices.DeleteFunc(slices.Clone(hosts), borrowed.closed))
	a.cancelTerminating(ctx, hosts)
	answering := those(a.remaining(hosts), borrowed.reachable)
	jobs, err := a.jobsOn(ctx, answering)
	if err != nil {
		a.fail(err, answering...)
	}
	staysUp := func(b borrowed) bool {
		return b.reachable() && slices.ContainsFunc(jobs[b.name], func(j startedJob) bool { return !j.rerunnable })
	}
	a.requeueJobs(ctx, those(a.remaining(hosts), staysUp), jobs)
	a.setDown(ctx, slices.DeleteFunc(a.remaining(hosts), staysUp))
}

// requeueJobs requeues those of the nodes' jobs that allow it.
func (a *attempt) requeueJobs(ctx context.Context, hosts []borrowed, jobs map[string][]startedJob) {
	var again []string
	for _, b := range hosts {
		for _, j := range jobs[b.name] {
			if j.rerunnable {
				again = append(again, j.id)
			}
		}
	}
	slices.Sort(again)
	var cause error
	for batch := range slices.Chunk(slices.Compact(again), batchSize) {
		cause = errors.Join(cause, a.change(ctx, "scontrol", "requeue", strings.Join(batch, ",")))
	}
	if cause != nil {
		a.failWhereJobsStay(ctx, cause, hosts, func(j startedJob) bool { return j.rerunnable })
	}
}

// cancelTerminating cancels the jobs of the queues with RC_RECLAIM_ACTION=TERMINATE.
func (a *attempt) cancelTerminating(ctx context.Context, hosts []borrowed) {
	for _, q := range a.cfg.Queues {
		if q.Reclaim != config.Terminate {
			continue
		}
		for batch := range slices.Chunk(a.remaining(hosts), batchSize) {
			if err := a.change(ctx, "scancel", "--partition="+q.Name, "--nodelist="+strings.Join(names(batch), ",")); err != nil {
				a.failWhereJobsStay(ctx, err, batch, func(j startedJob) bool { return j.partition == q.Name })
			}
		}
	}
}

// failWhereJobsStay blames a command's failure on the nodes that still have a job
// which it was to take away.
func (a *attempt) failWhereJobsStay(ctx context.Context, cause error, hosts []borrowed, mustLeave func(startedJob) bool) {
	jobs, err := a.jobsOn(ctx, hosts)
	for _, b := range hosts {
		if err != nil || slices.ContainsFunc(jobs[b.name], mustLeave) {
			a.fail(cause, b)
		}
	}
}

// startedJob is a job, or one element of an array, that has nodes.
type startedJob struct {
	id, partition string
	rerunnable    bool
}

// startedFormat has JobArrayID, since one element's JobID stands for its whole array.
const startedFormat = "--Format=JobArrayID:" + fieldEnd + ",Requeue:" + fieldEnd + ",BatchFlag:" + fieldEnd + ",NodeList:" + fieldEnd + ",Partition:" + recordEnd

// jobsOn lists the nodes' jobs, by node.
func (c *cluster) jobsOn(ctx context.Context, hosts []borrowed) (map[string][]startedJob, error) {
	jobs := map[string][]startedJob{}
	add := func(record string) error {
		f := strings.Split(record, fieldEnd)
		if len(f) != 5 {
			return fmt.Errorf("%.60q is not a job", record)
		}
		nodes, err := hostlist.Expand(f[3])
		id, _, _ := strings.Cut(f[0], "+") // the parts of a heterogeneous job are requeued together
		for _, name := range nodes {
			jobs[name] = append(jobs[name], startedJob{id: id, partition: f[4], rerunnable: f[1] == "1" && f[2] != "0"})
		}
		return err
	}
	for batch := range slices.Chunk(names(hosts), batchSize) {
		err := c.read(ctx, func(r io.Reader) error { return jobRecordsOf(r, add) }, "squeue",
			"--all", "--local", "--states=RUNNING,SUSPENDED,STOPPED,CONFIGURING", "--nodelist="+strings.Join(batch, ","), startedFormat)
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}
