package slurm

import (
	"context"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// These only refine demand. Without one, Slurm's own pending reasons are believed in its place.
var (
	showPartitions = scheduler.Refinement{Command: "scontrol show partition", Loss: "partitions' tiers and limits are not applied"}
	showJobs       = scheduler.Refinement{Command: "scontrol show job", Loss: "-N1 and the throttles of requeued arrays are not seen"}
	showLicences   = scheduler.Refinement{Command: "scontrol show licenses", Loss: "licences are not counted before they run out"}
)

// Observe runs six commands at most, however many jobs there are.
func (c *cluster) Observe(ctx context.Context) (*scheduler.Observation, error) {
	s, err := c.recentSettings(ctx)
	if err != nil {
		return nil, err
	}
	o := &scheduler.Observation{}
	var partitions map[string]partition
	partitionsRead := o.Refine(ctx, showPartitions, func(ctx context.Context) (err error) {
		partitions, err = c.readPartitions(ctx)
		return err
	})
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return nil, err
	}
	if !partitionsRead {
		partitions = partitionsOf(nodes)
	}
	q := newQueue(c.newRequestReader(s, partitions, nodes), nodes)
	if err := c.read(ctx, q.read, "squeue", squeueArgs(s)...); err != nil {
		return nil, err
	}
	if !partitionsRead {
		q.believe("PartitionDown", "PartitionInactive")
	}
	if q.needsDetails && !o.Refine(ctx, showJobs, func(ctx context.Context) error { return c.show(ctx, "job", q.readDetails) }) {
		q.believe("JobArrayTaskLimit")
	}
	// Licences are read after the jobs, so that one taken in between is not counted as
	// free.
	var free licences
	if q.needsLicences && !o.Refine(ctx, showLicences, func(ctx context.Context) (err error) {
		free, err = c.readLicences(ctx)
		return err
	}) {
		free = nil
		q.believe("Licenses")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.setWeightsOfJoined(ctx, nodes)
	o.Jobs, o.Hosts = q.demand(free), c.hosts(nodes, partitions)
	return o, nil
}

// partitionsOf takes every partition that has a node to be up, and to have no limits.
func partitionsOf(nodes []*node) map[string]partition {
	all := map[string]partition{}
	for _, n := range nodes {
		for _, name := range n.partitions {
			all[name] = partition{state: "UP"}
		}
	}
	return all
}
