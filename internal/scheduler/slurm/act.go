package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

const (
	// baseWeight is that of the first template's hosts. Slurm fills the lightest
	// nodes first, and a site's own weigh 1 unless it says otherwise.
	baseWeight = 1000

	closedReason = "Reason=" + mark + " closed, to be returned"
	lostReason   = "Reason=" + mark + " its instance is ending"
)

// borrowed is the node of a target.
type borrowed struct {
	*node
	scheduler.Target
}

// action is a verb in Slurm's terms. due picks the nodes that still need it.
type action struct {
	due func(borrowed) bool
	do  func(*cluster, context.Context, []borrowed) error
}

var actions = map[scheduler.Verb]action{
	scheduler.Admit:   {misweighted, (*cluster).setWeights},
	scheduler.Close:   {func(b borrowed) bool { return !b.closed() }, (*cluster).close},
	scheduler.Open:    {func(b borrowed) bool { return b.closedByUs() }, (*cluster).open},
	scheduler.Requeue: {func(b borrowed) bool { return !b.is("DOWN") }, (*cluster).requeue},
	scheduler.Remove:  {func(borrowed) bool { return true }, (*cluster).remove},
}

// Act reads the nodes first, so that it leaves alone another node that has a
// target's name, and any node that an administrator has drained.
func (c *cluster) Act(ctx context.Context, verb scheduler.Verb, targets []scheduler.Target) error {
	a, ok := actions[verb]
	if !ok {
		return fmt.Errorf("%q is not something that can be done to a host", verb)
	}
	c.trackUnweighted(verb, targets)
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return err
	}
	ours, unidentified := identify(nodes, targets)
	if err = a.do(c, ctx, a.among(ours)); err != nil {
		// scontrol does not say which nodes it failed for.
		if nodes, again := c.readNodes(ctx); again == nil {
			ours, _ = identify(nodes, targets)
		}
	}

	failure := &scheduler.PartialError{Err: err}
	if err != nil {
		for _, b := range a.among(ours) {
			failure.InstanceIDs = append(failure.InstanceIDs, b.InstanceID)
		}
	}
	if len(unidentified) > 0 && (verb == scheduler.Close || verb == scheduler.Requeue) {
		failure.Err = errors.Join(err, fmt.Errorf("node %s is left alone: it has no %s feature, and is not a dynamic node at the instance's address",
			unidentified[0].Name, idFeature))
		for _, t := range unidentified {
			failure.InstanceIDs = append(failure.InstanceIDs, t.InstanceID)
		}
	}
	if failure.InstanceIDs == nil {
		return nil
	}
	return failure
}

func (a action) among(all []borrowed) []borrowed {
	return slices.DeleteFunc(slices.Clone(all), func(b borrowed) bool { return !a.due(b) })
}

// identify finds the targets' nodes by instance ID. A node with no ID is a target's
// only if it is dynamic, and has the target's name and address. A target whose name
// belongs to any other node with no ID is unidentified.
func identify(nodes []*node, targets []scheduler.Target) (ours []borrowed, unidentified []scheduler.Target) {
	byID, withoutID := map[string][]*node{}, map[string]*node{}
	for _, n := range nodes {
		if id := strings.ToLower(n.instanceID); id != "" {
			byID[id] = append(byID[id], n)
		} else if !n.is("FUTURE") {
			withoutID[n.name] = n
		}
	}
	for _, t := range targets {
		found := byID[strings.ToLower(t.InstanceID)]
		if n := withoutID[t.Name]; found == nil && n != nil {
			if !n.dynamic() || n.address != t.Address {
				unidentified = append(unidentified, t)
				continue
			}
			found = []*node{n}
		}
		for _, n := range found {
			ours = append(ours, borrowed{n, t})
		}
	}
	return ours, unidentified
}

func (c *cluster) close(ctx context.Context, hosts []borrowed) error {
	return c.forNodes(ctx, names(hosts), "update", "State=DRAIN", closedReason)
}

// open uses UNDRAIN, because RESUME would also bring back a node that is down.
func (c *cluster) open(ctx context.Context, hosts []borrowed) error {
	c.mu.Lock()
	for _, b := range hosts {
		if !b.is("NOT_RESPONDING") {
			c.reopened[b.name] = time.Now()
		}
	}
	c.mu.Unlock()
	return c.forNodes(ctx, names(hosts), "update", "State=UNDRAIN")
}

// requeue has Slurm treat the nodes as failed, which requeues the jobs that allow
// it without waiting for an answer from hosts that may be gone.
func (c *cluster) requeue(ctx context.Context, hosts []borrowed) error {
	// Drain first: a node that is down but not drained returns to service when it
	// answers.
	if err := c.close(ctx, slices.DeleteFunc(slices.Clone(hosts), borrowed.closed)); err != nil {
		return err
	}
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
	return c.setDown(ctx, hosts)
}

func (c *cluster) setDown(ctx context.Context, hosts []borrowed) error {
	return c.forNodes(ctx, names(hosts), "update", "State=DOWN", lostReason)
}

// remove first sets the nodes down, since Slurm deletes none that it thinks busy.
func (c *cluster) remove(ctx context.Context, hosts []borrowed) error {
	if err := c.setDown(ctx, hosts); err != nil {
		return err
	}
	return c.forNodes(ctx, names(slices.DeleteFunc(hosts, func(b borrowed) bool { return !b.dynamic() })), "delete")
}

func misweighted(b borrowed) bool { return b.weight != baseWeight+b.Rank }

func (c *cluster) setWeights(ctx context.Context, hosts []borrowed) (err error) {
	byRank := map[int][]borrowed{}
	for _, b := range hosts {
		byRank[b.Rank] = append(byRank[b.Rank], b)
	}
	for _, rank := range slices.Sorted(maps.Keys(byRank)) {
		err = errors.Join(err, c.forNodes(ctx, names(byRank[rank]), "update", fmt.Sprint("Weight=", baseWeight+rank)))
	}
	return err
}

// trackUnweighted keeps the list of hosts that will need their weight when they join.
func (c *cluster) trackUnweighted(verb scheduler.Verb, targets []scheduler.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range targets {
		if verb == scheduler.Admit || verb == scheduler.Open {
			c.unweighted[t.InstanceID] = t
		} else {
			delete(c.unweighted, t.InstanceID)
		}
	}
}

// setWeightsOfJoined sets the weight of each admitted host that has registered
// since. Until it registers, its node does not exist. A dry run admits no host, so
// there this changes nothing.
func (c *cluster) setWeightsOfJoined(ctx context.Context, nodes []*node) {
	c.mu.Lock()
	joined, _ := identify(nodes, slices.Collect(maps.Values(c.unweighted)))
	for _, b := range joined {
		if !misweighted(b) {
			delete(c.unweighted, b.InstanceID)
		}
	}
	c.mu.Unlock()
	_ = c.setWeights(ctx, action{due: misweighted}.among(joined)) // the next observation tries again
}

// batchSize keeps a list of the longest names within Linux's limit on one argument.
const batchSize = 2000

// forNodes runs scontrol on the named nodes, if there are any.
func (c *cluster) forNodes(ctx context.Context, names []string, verb string, settings ...string) (err error) {
	for batch := range slices.Chunk(names, batchSize) {
		args := append([]string{verb, "NodeName=" + strings.Join(batch, ",")}, settings...)
		err = errors.Join(err, c.change(ctx, "scontrol", args...))
	}
	return err
}

func names(hosts []borrowed) (all []string) {
	for _, b := range hosts {
		all = append(all, b.name)
	}
	return all
}
