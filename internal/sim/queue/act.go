package queue

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

var errInUse = errors.New("its entry is in use, and has another instance's ID")

// Act is the action of a scheduler.Scheduler. Admit does nothing here, because
// the caller says when hosts join.
func (c *Core) Act(now time.Time, verb scheduler.Verb, hosts []scheduler.Target) error {
	var act func(*host)
	switch verb {
	case scheduler.Admit:
		act = func(*host) {}
	case scheduler.Close:
		act = func(h *host) { c.closeFor(h, h.reason) }
	case scheduler.Open:
		act = c.open
	case scheduler.Requeue:
		act = c.requeue
	case scheduler.Remove:
		act = c.remove
	default:
		return fmt.Errorf("%q is not something that a scheduler does", verb)
	}
	c.Advance(now)
	var failed []string
	for _, t := range hosts {
		switch h := c.find(t); {
		case h == nil:
		case verb == scheduler.Remove && h.inUse() && !c.options.HideIDs && h.reported != t.InstanceID:
			failed = append(failed, t.InstanceID)
		default:
			act(h)
		}
	}
	c.dispatch()
	if failed != nil {
		return &scheduler.PartialError{InstanceIDs: failed, Err: errInUse}
	}
	return nil
}

// find gives the host with a target's name, unless that has passed to another since it was observed.
// A target with no name is found by its ID.
func (c *Core) find(t scheduler.Target) *host {
	h := c.cluster.byName[t.Name]
	if c.options.HideIDs {
		return h
	}
	if own := c.cluster.byID[t.InstanceID]; own != nil && (own.Name == t.Name || t.Name == "") {
		return own
	}
	if h != nil && t.ListedID != "" && h.reported != t.ListedID {
		return nil
	}
	return h
}

func (h *host) inUse() bool {
	return h.status() == scheduler.OK || (h.status() == scheduler.Closed && len(h.runs) > 0)
}

// open leaves someone else's closure in place.
func (c *Core) open(h *host) {
	h.closed = h.reason != ""
	c.changed(h)
}

// requeue lets a job that forbids a rerun run on, while its host is reachable.
func (c *Core) requeue(h *host) {
	for _, r := range slices.Clone(h.runs) {
		switch {
		case !r.entry.Once:
			c.rerun(r)
		case h.status() == scheduler.Unavailable:
			c.lose(r)
			c.release(r)
			c.tell(Dropped, r)
		}
	}
}

func (c *Core) rerun(r *run) {
	if !r.lost {
		c.halt(r)
	}
	c.release(r)
	c.enqueue(r.entry, 1, c.now)
	c.counts.Requeued++
	c.tell(Requeued, r)
}

func (c *Core) remove(h *host) {
	c.vanish(h)
	c.requeue(h)
	c.cluster.drop(h)
}
