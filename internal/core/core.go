// Package core is the state machine that joins the fleet and the planner. It
// is pure: the daemon, the plug-in, replay and the model test all drive it.
package core

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/plan"
)

// Event tells the fleet one thing, through one of its inputs.
type Event func(*fleet.Fleet)

// Core is a broker's whole state. It is not safe for concurrent use.
type Core struct {
	// DryRun keeps the plans' orders from being carried out.
	DryRun bool

	fleet   *fleet.Fleet
	planner plan.Planner
	plan    *plan.Plan
}

// New takes up where some records left off. The first event of the first step
// must be [fleet.Fleet.Configure].
func New(id fleet.Identity, records fleet.Records) *Core {
	return &Core{fleet: fleet.New(id, records)}
}

// Step takes some events, or none, and decides what follows. The changes must
// be committed before any call is made, and each call answered by an event.
func (c *Core) Step(now time.Time, events ...Event) (fleet.Changes, fleet.Calls) {
	f := c.fleet
	f.Begin(now)
	for _, event := range events {
		event(f)
	}
	f.Expire()
	// Timers must know which hosts are wanted, and what they free is replaced at once.
	c.replan(now)
	f.Review()
	c.replan(now)
	return f.Finish()
}

func (c *Core) replan(now time.Time) {
	if !c.fleet.NeedsPlan() {
		return
	}
	c.plan = c.planner.Plan(c.fleet.Stock(), now)
	orders := c.plan.Orders
	if c.DryRun {
		orders = nil
	}
	c.fleet.Apply(c.plan.Claims, orders)
}

// NextDeadline is when to step again if no event comes first. It is zero when
// only the answer to a call is awaited.
func (c *Core) NextDeadline() time.Time { return c.fleet.NextDeadline() }

// NextTimer is the first time at which anything would happen if every
// observation and snapshot were like the last, or zero for never. A simulation
// whose world stands still need not step before then.
func (c *Core) NextTimer() time.Time { return fleet.Sooner(c.fleet.NextTimer(), c.plan.Recheck) }

// Plan is the latest, or nil before the first step.
func (c *Core) Plan() *plan.Plan { return c.plan }

// View describes the fleet as the last step left it.
func (c *Core) View() *fleet.View { return c.fleet.View() }
