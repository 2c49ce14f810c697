// Package plan decides which hosts to buy, and can say why a job has none. It
// is pure: a plan follows from a stock and a time.
//
// Jobs are placed most urgent first: on hosts of the cluster, then on hosts
// that are on their way, then on new ones. Hosts on their way are filled in
// the order in which they were bought, so that the next plan puts the same
// jobs on them and buys nothing again.
package plan

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// Planner makes plans, and keeps what one can reuse from the last. The zero
// value is ready. It is not safe for concurrent use.
type Planner struct {
	menu   *menu
	demand *demand
}

// Plan is what to do about one stock. It is never changed, so any goroutine
// may question it.
type Plan struct {
	// Claims is parallel to the stock's Rooms.
	Claims []fleet.Claim
	Orders []fleet.Order
	// Recheck is when the same stock may next give another plan, or zero for never.
	Recheck time.Time

	menu     *menu
	stock    *fleet.Stock
	demand   *demand
	market   *market
	accounts []*account
	// placed is parallel to demand.needs, and counts the copies that have room.
	placed []int
	// seats say where those copies are, in order.
	seats []seat
}

// seat says that the copies of a need, up to a count, have room of one kind.
type seat struct {
	need, upTo int
	template   int
	stage      fleet.Stage
}

// Plan places the stock's pending jobs and requests.
func (p *Planner) Plan(stock *fleet.Stock, now time.Time) *Plan {
	if !p.menu.describes(stock.Config, stock.Templates) {
		p.menu, p.demand = newMenu(stock.Config, stock.Templates), nil
	}
	if p.demand == nil || p.demand.observation != stock.Observation || !p.demand.at.Equal(stock.ObservedAt) {
		p.demand = newDemand(p.menu, stock.Observation, stock.ObservedAt)
	}
	r := newRound(&Plan{
		Claims: make([]fleet.Claim, len(stock.Rooms)),
		menu:   p.menu, stock: stock, demand: p.demand,
		market: newMarket(p.menu, stock, now),
		placed: make([]int, len(p.demand.needs)),
	})
	for i := range p.demand.needs {
		r.place(i)
	}
	r.order()
	r.serveRequests()
	r.keepWarm()
	r.judge()
	r.foresee()
	for _, a := range r.accounts {
		a.inventory = inventory{} // a plan is kept for its reasons alone
	}
	return r.Plan
}

// foresee finds when a gate will open, or a limit will ease.
func (r *round) foresee() {
	for _, opens := range r.demand.gates {
		r.recheck(opens)
	}
	for _, all := range []map[policyKey][]charge{r.market.policies, r.market.budgets} {
		for _, charges := range all {
			for _, c := range charges {
				r.recheck(c.eases)
			}
		}
	}
	if e := r.market.evaluation; r.menu.cfg.Limits.PerEvaluation > 0 && e.left < float64(r.menu.cfg.Limits.PerEvaluation) {
		r.recheck(r.market.now)
	}
}

func (p *Plan) jobs() *scheduler.Jobs { return &p.demand.observation.Jobs }

func (p *Plan) recheck(t time.Time) { p.Recheck = fleet.Sooner(p.Recheck, t) }
