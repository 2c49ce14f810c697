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
func (c *cluster) requeue(ctx context.Context, hosts []borrowed) error {
	// Drain first: a node that is down but not drained returns to service when it
	// answers.
	if err := c.close(ctx, slices.DeleteFunc(slices.Clone(hosts), borrowed.closed)); err != nil {
		return err
	}
	if err := c.cancelTerminating(ctx, hosts); err != nil {
		return err
	}
	jobs, err := c.jobsOn(ctx, slices.DeleteFunc(slices.Clone(hosts), func(b borrowed) bool { return !b.reachable() }))
	if err != nil {
		return err
	}
	var again []string
	var failing []borrowed
	for _, b := range hosts {
		if !b.reachable() || !slices.ContainsFunc(jobs[b.name], func(j startedJob) bool { return !j.rerunnable }) {
			failing = append(failing, b)
			continue
		}
		for _, j := range jobs[b.name] {
			if j.rerunnable {
				again = append(again, j.id)
			}
		}
	}
	slices.Sort(again)
	for batch := range slices.Chunk(slices.Compact(again), batchSize) {
		err = errors.Join(err, c.change(ctx, "scontrol", "requeue", strings.Join(batch, ",")))
	}
	return errors.Join(err, c.setDown(ctx, failing))
}

// cancelTerminating cancels the jobs of the queues with RC_RECLAIM_ACTION=TERMINATE.
func (c *cluster) cancelTerminating(ctx context.Context, hosts []borrowed) error {
	for _, q := range c.cfg.Queues {
		if q.Reclaim != config.Terminate {
			continue
		}
		for batch := range slices.Chunk(names(hosts), batchSize) {
			if err := c.change(ctx, "scancel", "--partition="+q.Name, "--nodelist="+strings.Join(batch, ",")); err != nil {
				return err
			}
		}
	}
	return nil
}

// startedJob is a job, or one element of an array, that has nodes.
type startedJob struct {
	id         string
	rerunnable bool
}

// startedFormat has JobArrayID, since one element's JobID stands for its whole array.
const startedFormat = "--Format=JobArrayID:" + fieldEnd + ",Requeue:" + fieldEnd + ",BatchFlag:" + fieldEnd + ",NodeList:" + recordEnd

// jobsOn lists the nodes' jobs, by node.
func (c *cluster) jobsOn(ctx context.Context, hosts []borrowed) (map[string][]startedJob, error) {
	jobs := map[string][]startedJob{}
	add := func(record string) error {
		f := strings.Split(record, fieldEnd)
		if len(f) != 4 {
			return fmt.Errorf("%.60q is not a job", record)
		}
		nodes, err := hostlist.Expand(f[3])
		id, _, _ := strings.Cut(f[0], "+") // the parts of a heterogeneous job are requeued together
		for _, name := range nodes {
			jobs[name] = append(jobs[name], startedJob{id, f[1] == "1" && f[2] != "0"})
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
