package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// lookAhead is how many needs after the current one are counted on to fill a
// host, when its size is chosen.
const lookAhead = 64

// leastDiscount is how much cheaper by the slot a larger host must be for it to
// count. A host is paid for until its last job ends, so the rounding of a price
// list must not be what makes the hosts large.
const leastDiscount = 0.01

// chooser is scratch space for choosing a template.
type chooser struct {
	options resreq.Set
	lots    []lot
	// fillers marks the upcoming needs that some lot would take.
	fillers [lookAhead]bool
}

// choose picks the template for the current copy's next host: one of the
// highest priority, and of those the cheapest, the best fit or the first.
// stock, if not nil, has empty bins that count besides what limits allow.
func (r *round) choose(options resreq.Set, stock *rack) int {
	best := first(options)
	tier := r.menu.tiers[best]
	if r.market.priced(options, tier) {
		if t := r.cheapest(options, tier, stock); t >= 0 {
			return t
		}
	}
	fit := r.menu.serialFit
	if r.Slots > 1 {
		fit = r.menu.parallelFit
	}
	if fit != nil {
		for t := range options.All() {
			if t < tier.to && fit[t] < fit[best] {
				best = t
			}
		}
	}
	return best
}

// chooseInStock picks among templates that have an empty bin. It chooses as
// the plan that bought them did, which could also have bought others.
func (r *round) chooseInStock(stocked, among resreq.Set, stock *rack, want *search) int {
	options := r.chooser.options
	r.forSale(among, want)
	options.CopyFrom(r.affordable)
	options.Or(stocked)
	if t := r.choose(options, stock); stocked.Has(t) {
		return t
	}
	return r.choose(stocked, stock)
}

// cheapest picks, among the options of a tier, the first host of the cheapest
// mix for the work in sight. It returns -1 if none has room for the copy.
func (r *round) cheapest(options resreq.Set, tier tier, stock *rack) int {
	c := &r.chooser
	c.lots = c.lots[:0]
	// A template is worth a look only if it holds more than every cheaper one.
	roomiest, rate := 0, math.Inf(1)
	for _, t := range r.market.byPrice(tier) {
		if !options.Has(t) {
			continue
		}
		if slots := r.usable(spaceOf(r.menu.templates[t].Shape)); slots > roomiest && slots >= min(r.grain(), r.lacking()) {
			price := *r.market.prices[t]
			if own := price / float64(slots); own < rate*(1-leastDiscount) {
				rate = own
			}
			roomiest, price = slots, max(price, rate*float64(slots))
			c.lots = append(c.lots, lot{template: t, price: price, most: r.obtainable(t, stock)})
		}
	}
	switch len(c.lots) {
	case 0:
		return -1
	case 1:
		return c.lots[0].template
	}

	ahead := r.demand.needs[r.index+1 : min(r.index+1+lookAhead, len(r.demand.needs))]
	clear(c.fillers[:])
	for i := range c.lots {
		c.lots[i].slots = r.load(c.lots[i].template, ahead)
	}
	work := r.lacking() + (r.left-1)*r.Slots
	for i := range ahead {
		if c.fillers[i] {
			work += ahead[i].copies * ahead[i].Slots
		}
	}
	// At one price per slot, small hosts come first: they can be returned one by one.
	slices.SortStableFunc(c.lots, func(a, b lot) int {
		return cmp.Or(comparePrices(a.rate(), b.rate()), comparePrices(a.price, b.price))
	})
	return c.lots[firstOfCheapest(c.lots, work)].template
}

// lacking is the slots that the current copy has not found yet.
func (r *round) lacking() int { return cmp.Or(r.trials.wanted, r.Slots) }

// obtainable is how many hosts of a template are to be had.
func (r *round) obtainable(t int, stock *rack) (n int) {
	if t < len(r.account.charges) && r.account.buyable.Has(t) {
		n = afford(r.account.charges[t])
	}
	if stock != nil && stock.shelves[t] != nil {
		n += stock.shelves[t].stocked
	}
	return max(n, 1)
}

// load is how many slots of a new host would be used: by the current copy, the
// rest of its need, and the needs ahead.
func (r *round) load(t int, ahead []need) int {
	size := spaceOf(r.menu.templates[t].Shape)
	free := r.pack(size, r.lacking(), 1)
	if r.Exclusive {
		return size.slots - free.slots
	}
	free = r.pack(free, r.Slots, r.left-1)
	for i := 0; i < len(ahead) && free.slots > 0; i++ {
		if n := &ahead[i]; n.account == r.need.account && !n.Exclusive && n.eligible.Has(t) {
			before := free.slots
			free = n.pack(free, n.Slots, n.copies)
			r.chooser.fillers[i] = r.chooser.fillers[i] || free.slots < before
		}
	}
	return size.slots - free.slots
}

// pack is what is left of one host's space once it has all that it can take of
// some copies, each of which lacks so many slots.
func (n *need) pack(free space, slots, copies int) space {
	if !n.spreads() {
		slots = min(slots, n.grain())
	}
	each := n.space(slots)
	whole := min(copies, free.copies(each))
	free = free.less(each, whole)
	if part := n.usable(free); n.spreads() && whole < copies && part > 0 {
		free = free.less(n.space(part), 1)
	}
	return free
}
