package plan

import (
	"cmp"
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// orderKey is what the hosts of one order have in common.
type orderKey struct {
	template int
	account  int32
	// site is nil where the hosts may be anywhere.
	site *site
	gang bool
	// pools counts those left to a weighted template by the size of its jobs.
	pools int
}

// order gathers the purchases into as few orders as it can.
func (r *round) order() {
	type batch struct{ at, firstGang int }
	batches := map[orderKey]batch{}
	for _, b := range r.purchases {
		key := orderKey{template: b.template, account: b.last.account, gang: b.gang != 0}
		if b.site.location != "" && (key.gang || (b.pinned && b.site.location != soleLocation(r.market.pools[b.template]))) {
			key.site = b.site
		}
		pools := r.market.poolsFor(b.template, key.site, b.widest)
		key.pools = len(pools)
		known, ok := batches[key]
		if !ok {
			known = batch{at: len(r.Orders), firstGang: b.gang}
			batches[key] = known
			r.Orders = append(r.Orders, fleet.Order{
				Template: b.template, Account: r.accounts[key.account].name,
				Pools: pools, OneZone: key.gang, Price: r.market.prices[b.template],
			})
		}
		o := &r.Orders[known.at]
		o.Hosts++
		if o.Min == 0 || (key.gang && b.gang == known.firstGang) {
			o.Min++
		}
	}
	// The next plan gives a lone job the first empty host, which must not be a gang's.
	slices.SortStableFunc(r.Orders, func(a, b fleet.Order) int { return cmp.Compare(rank(a.OneZone), rank(b.OneZone)) })
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// serveRequests buys what the limits still allow of the hosts that were asked
// for by name.
func (r *round) serveRequests() {
	for _, request := range r.stock.Requests {
		r.orderPlain(request.Consumer, request.Count, request.ID)
	}
}

// orderPlain buys what the limits allow of some hosts that no job is placed on.
func (r *round) orderPlain(c fleet.Consumer, hosts int, request string) {
	t, ok := r.menu.byName[templateName{c.Provider, c.TemplateID}]
	if !ok || hosts == 0 || !r.market.sells(t) {
		return
	}
	charges := r.market.charges(t, c.Account)
	if n := min(hosts, afford(charges)); n > 0 {
		pay(charges, n)
		r.Orders = append(r.Orders, fleet.Order{
			Template: t, Account: c.Account, Hosts: n, Min: 1, Pools: r.market.pools[t], Price: r.market.prices[t], Request: request,
		})
	}
}
