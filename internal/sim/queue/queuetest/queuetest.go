// Package queuetest makes the simulated queue a cluster for the schedulers' conformance suite.
package queuetest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/schedulertest"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/templates"
)

// Cluster is a [schedulertest.Cluster].
type Cluster struct {
	*queue.Queue
	t *testing.T
	// alive are the names that are taken.
	alive []string
	// joined has the queue's ID of each name's latest machine.
	joined map[string]string
	jobs   []queue.Job
	serves *scheduler.Service

	mu        sync.Mutex
	suspended map[string]bool
	states    map[string]schedulertest.State
	refused   string
}

// New starts a cluster whose scheduler takes a moment to dispatch.
func New(t *testing.T) *Cluster {
	c := &Cluster{
		t: t, joined: map[string]string{}, suspended: map[string]bool{}, states: map[string]schedulertest.State{},
		serves: &scheduler.Service{Queues: []string{schedulertest.MixedQueue}},
	}
	c.Queue = queue.New(queue.Options{DispatchDelay: 10 * time.Millisecond, Watch: c.watch})
	return c
}

func (c *Cluster) watch(e queue.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.states[e.Job.ID] = map[queue.Kind]schedulertest.State{
		queue.Started: schedulertest.Running, queue.Requeued: schedulertest.Pending,
		queue.Finished: schedulertest.Ended, queue.Lost: schedulertest.Changing, queue.Dropped: schedulertest.Ended,
	}[e.Kind]
}

// Connect gives the queue itself.
func (c *Cluster) Connect(*config.Config) scheduler.Scheduler { return c.Queue }

// Launch takes the first name that is free.
func (c *Cluster) Launch() (name, address string) {
	for i := 4; ; i++ {
		name = fmt.Sprint("ip-10-0-0-", i)
		if !slices.Contains(c.alive, name) {
			c.alive = append(c.alive, name)
			return name, fmt.Sprint("10.0.0.", i)
		}
	}
}

// Boot joins a host. The queue wants IDs that differ, so a second with one ID misreports it.
func (c *Cluster) Boot(t scheduler.Target) {
	reported := t.InstanceID
	for _, taken := range c.joined {
		if taken == reported {
			t.InstanceID = "i-" + t.Name
		}
	}
	c.joined[t.Name] = t.InstanceID
	c.Do(func(core *queue.Core, now time.Time) {
		core.Join(now, t)
		core.Misreport(now, t.InstanceID, reported)
	})
}

// Kill has a host vanish.
func (c *Cluster) Kill(name string) {
	c.alive = slices.DeleteFunc(c.alive, func(other string) bool { return other == name })
	c.Do(func(core *queue.Core, now time.Time) { core.Vanish(now, c.joined[name]) })
}

// Silence has nothing to do, since the queue notices a host's end at once.
func (c *Cluster) Silence(string) {}

// AddOwn adds a host with no attributes.
func (c *Cluster) AddOwn() string {
	name, _ := c.Launch()
	c.joined[name] = name
	c.Do(func(core *queue.Core, now time.Time) {
		core.AddOwn(now, queue.OwnHost{Name: name, Shape: templates.Shape{Slots: schedulertest.HostSlots}, Serves: c.serves})
	})
	return name
}

// CloseByHand closes a host for a reason.
func (c *Cluster) CloseByHand(name string) {
	c.Do(func(core *queue.Core, now time.Time) { core.CloseFor(now, c.joined[name], "bad disk") })
}

// Refuse shows in [Cluster.Refused].
func (c *Cluster) Refuse(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused = name
}

// Refused says whether changes to a host are to fail. The queue itself refuses none.
func (c *Cluster) Refused(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return name == c.refused
}

// Submit knows no limits and no throttles.
func (c *Cluster) Submit(j schedulertest.Job) string {
	job := queue.Job{RunTime: time.Hour, Once: j.Once, Job: scheduler.Job{
		ID: strconv.Itoa(len(c.jobs) + 1), Count: j.Elements, Queue: j.Queue, User: j.User, Slots: j.Slots, SlotsPerHost: j.Slots,
		TimeLimitSeconds: int(j.TimeLimit.Seconds()), Reason: "no host has room",
	}}
	if j.NeedsAttribute {
		job.Select = schedulertest.Attribute
	}
	switch {
	case j.Held:
		job.Blocked = "it is held"
	case j.After != "":
		job.Blocked = "it waits for job " + j.After
	case j.Strange:
		job.Reason, job.Unexplained = schedulertest.StrangeReason, true
	}
	c.jobs = append(c.jobs, job)
	c.must(c.Queue.Submit(job))
	return job.ID
}

// Release submits a job anew, without its hold.
func (c *Cluster) Release(id string) {
	job := c.jobs[slices.IndexFunc(c.jobs, func(j queue.Job) bool { return j.ID == id })]
	job.Blocked = ""
	c.Do(func(core *queue.Core, now time.Time) { core.Withdraw(now, id) })
	c.must(c.Queue.Submit(job))
}

// Suspend changes only the job's state, since the queue does not tell it from one that runs.
func (c *Cluster) Suspend(id string) { c.suspended[id] = true }

// State follows from the job's last event.
func (c *Cluster) State(id string) schedulertest.State {
	_, err := c.Observe(context.Background()) // the queue catches up
	c.must(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state, known := c.states[id]; {
	case !known:
		return schedulertest.Pending
	case state == schedulertest.Running && c.suspended[id]:
		return schedulertest.Suspended
	default:
		return state
	}
}

func (c *Cluster) must(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}
