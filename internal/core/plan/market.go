package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// market is what can be bought now, where, and for how much.
type market struct {
	// pools has, for each template, those that are offered and not held.
	pools [][]templates.Pool
	// prices are per host-hour, and nil where unknown.
	prices []*float64
	// tiers holds what byPrice has sorted.
	tiers map[tier][]int

	limits
}

func newMarket(m *menu, stock *fleet.Stock, now time.Time) *market {
	k := &market{
		tiers: map[tier][]int{},
		pools: make([][]templates.Pool, len(m.templates)), prices: make([]*float64, len(m.templates)),
		limits: newLimits(m, stock, now),
	}
	for i, t := range m.templates {
		k.prices[i] = t.Price
		if o := stock.Offers[i]; o != nil {
			k.prices[i] = cmp.Or(o.Price, t.Price)
		}
		if i >= len(m.configured()) || t.Unusable != "" || stock.Barred[t.Provider] != "" {
			continue
		}
		closed := func(p templates.Pool) bool { return k.unoffered(i, p) || k.holdOn(i, p) != nil }
		k.pools[i] = t.Pools
		if slices.ContainsFunc(t.Pools, closed) {
			k.pools[i] = slices.DeleteFunc(slices.Clone(t.Pools), closed)
		}
	}
	return k
}

func (m *market) unoffered(t int, p templates.Pool) bool {
	o := m.stock.Offers[t]
	return o != nil && slices.ContainsFunc(o.Unoffered, func(u templates.Pool) bool { return u.Covers(p) })
}

// holdOn gives the hold on a template's pool that will end last, or nil.
func (m *market) holdOn(t int, p templates.Pool) (last *fleet.Hold) {
	for i := range m.stock.Holds {
		if h := &m.stock.Holds[i]; h.Covers(m.menu.templates[t], p) && (last == nil || outlasts(h, last)) {
			last = h
		}
	}
	return last
}

func outlasts(a, b *fleet.Hold) bool {
	return !b.Until.IsZero() && (a.Until.IsZero() || a.Until.After(b.Until))
}

func (m *market) sells(t int) bool { return len(m.pools[t]) > 0 }

func (m *market) sellsAt(t int, s *site) bool { return len(m.poolsFor(t, s, 0)) > 0 }

// poolsFor are the pools that give a template's hosts at a site, or with nil
// anywhere, with room for a copy of so many slots.
func (m *market) poolsFor(t int, s *site, slots int) []templates.Pool {
	template := m.menu.templates[t]
	if s == nil && !template.Weighted {
		return m.pools[t]
	}
	var pools []templates.Pool
	for _, p := range m.pools[t] {
		if s != nil && p.Location == "" && s.location != "" && s.stocked.Has(t) {
			// The cloud chose this location for the template before, so it is one of its own.
			p.Location = s.location
			if m.holdOn(t, p) != nil {
				continue
			}
		}
		if (s == nil || p.Location == s.location) && (!template.Weighted || p.Weight >= slots) {
			pools = append(pools, p)
		}
	}
	return pools
}

// priced reports whether every option of a tier has a price. An unknown price
// cannot be compared, and is never taken for zero.
func (m *market) priced(options resreq.Set, tier tier) bool {
	for t := range options.All() {
		if t >= tier.to {
			break
		}
		if m.prices[t] == nil {
			return false
		}
	}
	return true
}

// byPrice gives the priced templates of one tier, cheapest first.
func (m *market) byPrice(tier tier) []int {
	sorted, ok := m.tiers[tier]
	if !ok {
		for t := tier.from; t < tier.to; t++ {
			if m.prices[t] != nil {
				sorted = append(sorted, t)
			}
		}
		slices.SortStableFunc(sorted, func(a, b int) int { return comparePrices(*m.prices[a], *m.prices[b]) })
		m.tiers[tier] = sorted
	}
	return sorted
}

// largestHost is the slots of the largest instance that some of a template's
// pools can give, or 0 if there are none.
func largestHost(t *templates.Template, pools []templates.Pool) (slots int) {
	if len(pools) > 0 && !t.Weighted {
		return t.Shape.Slots
	}
	for _, p := range pools {
		slots = max(slots, p.Weight)
	}
	return slots
}

// soleLocation is the location of some pools if they have only one.
func soleLocation(pools []templates.Pool) string {
	if len(pools) == 0 || slices.ContainsFunc(pools, func(p templates.Pool) bool { return p.Location != pools[0].Location }) {
		return ""
	}
	return pools[0].Location
}
