package plan

import (
	"cmp"
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// trials is the state of the attempts to place one copy on several hosts. It
// gets all of them at one site, or none.
type trials struct {
	// number is the current trial's, from 1.
	number int
	// wanted is the slots that it still lacks; 0 between trials.
	wanted int
	// used are its bins, with what each was before.
	used []usage
	// venues are those that have been tried for this copy.
	venues []venue

	members, sellers, buyable, untried resreq.Set
}

type usage struct {
	*bin
	before bin
}

// venue is a site, and those of its templates that one job could run on together.
type venue struct {
	site *site
	// like is one of those templates.
	like int
	// stocked is the slots that can be had there without buying.
	stocked int
	// shopped says that buying the rest there has been tried.
	shopped bool
}

// placeSeveral places the next copy of a need that may take several hosts.
func (r *round) placeSeveral() bool {
	a := r.account
	whole := search{space: r.space(r.Slots)}
	if r.spreads() {
		if b := r.findOn(&a.near, r.eligible, &whole); b != nil {
			r.fill(b, whole.space)
			return true
		}
	}
	if slices.ContainsFunc(a.hopeless, r.noEasierThan) {
		return false
	}
	if r.fromStock() || (!r.gated && r.byBuying()) {
		return true
	}
	const kept = 8
	a.hopeless = append(a.hopeless[max(len(a.hopeless)-kept+1, 0):], r.need)
	a.stranded.Or(r.eligible)
	return false
}

// noEasierThan reports whether n cannot be placed if o cannot.
func (n *need) noEasierThan(o *need) bool {
	return n.Slots >= o.Slots && n.MemMB >= o.MemMB && n.HostMemMB >= o.HostMemMB && n.GPUs >= o.GPUs &&
		(n.SlotsPerHost == o.SlotsPerHost || (o.spreads() && !n.spreads())) &&
		(n.Exclusive || !o.Exclusive) && (n.gated || !o.gated) && (n.Same == o.Same || o.Same == "") &&
		subset(n.eligible, o.eligible)
}

// fromStock tries each venue that has bins.
func (r *round) fromStock() bool {
	t := &r.trials
	t.venues = t.venues[:0]
	stocks := func(v venue) bool {
		v.stocked = r.survey(v)
		t.venues = append(t.venues, v)
		return v.stocked >= r.Slots && r.try(v, false) == r.Slots
	}
	// Hosts bought for such jobs have a location; leave the others to lone jobs.
	for _, s := range r.account.located {
		for intersect(t.untried, r.eligible, s.stocked); !t.untried.Empty(); t.untried.AndNot(t.members) {
			if stocks(venue{site: s, like: first(t.untried)}) {
				return true
			}
		}
	}
	r.unlocated(t.untried)
	for template := range t.untried.All() {
		if stocks(venue{site: r.account.site(r.menu, template, ""), like: template}) {
			return true
		}
	}
	slices.SortStableFunc(t.venues, func(a, b venue) int { return cmp.Compare(b.stocked, a.stocked) })
	return false
}

// byBuying completes a venue that is half stocked, and otherwise goes where
// the best template is sold: a stray free slot must not outweigh priority.
func (r *round) byBuying() bool {
	t := &r.trials
	if !r.forSale(r.eligible, &search{space: r.space(r.least())}) {
		return false
	}
	shop := func(v *venue) bool {
		if v.shopped {
			return false
		}
		v.shopped = true
		return r.try(*v, true) == r.Slots
	}
	for i := range t.venues {
		if v := &t.venues[i]; 2*v.stocked >= r.Slots && shop(v) {
			return true
		}
	}
	r.forSale(r.eligible, &search{space: r.space(r.grain())})
	t.untried.CopyFrom(r.affordable)
	for !t.untried.Empty() {
		best := r.choose(t.untried, nil)
		t.untried.Remove(best)
		for _, pool := range r.market.pools[best] {
			s := r.account.site(r.menu, best, pool.Location)
			if !slices.ContainsFunc(t.venues, func(v venue) bool { return v.site == s && r.admits(v, best) }) {
				t.venues = append(t.venues, venue{site: s, like: best})
			}
		}
		for i := range t.venues {
			if v := &t.venues[i]; r.admits(*v, best) && r.market.sellsAt(best, v.site) && shop(v) {
				return true
			}
		}
	}
	return false
}

// admits reports whether a template is a member of a venue, and leaves all
// its members in r.trials.members.
func (r *round) admits(v venue, template int) bool {
	members := r.trials.members
	intersect(members, r.eligible, r.menu.byProvider[v.site.provider])
	if v.site.location == "" {
		clear(members)
		members.Add(v.site.template)
	}
	r.menu.alike(v.like, r.Same, members)
	return members.Has(template)
}

// try places one copy at a venue, and returns the slots that it found. Unless
// that is all of them, nothing has changed.
func (r *round) try(v venue, buying bool) (found int) {
	t := &r.trials
	t.number++
	t.used, t.wanted = t.used[:0], r.Slots
	t.buyable.CopyFrom(r.account.buyable)
	r.admits(v, v.like)
	clear(t.sellers)
	for member := range t.members.All() {
		if buying && r.market.sellsAt(member, v.site) {
			t.sellers.Add(member)
		}
	}
	for t.wanted > 0 {
		want := search{space: r.space(min(r.grain(), t.wanted)), site: v.site, trial: t.number}
		b := r.find(t.members, &want)
		if b == nil {
			b = r.buy(t.sellers, &want)
			if b == nil {
				break
			}
		}
		slots := want.slots
		if r.spreads() {
			slots = min(r.usable(b.free), t.wanted)
		}
		t.used = append(t.used, usage{b, *b})
		r.take(b, r.space(slots), 1)
		b.trial = t.number
		if r.spreads() && b.room == bought {
			b.widest = max(t.used[len(t.used)-1].before.widest, 1) // hosts of any size will do
		}
		t.wanted -= slots
	}
	found, t.wanted = r.Slots-t.wanted, 0
	if found < r.Slots {
		r.undo()
	} else {
		r.keep()
	}
	return found
}

func (r *round) keep() {
	used := r.trials.used
	latest := slices.MaxFunc(used, func(a, b usage) int { return cmp.Compare(a.stage, b.stage) })
	for _, u := range used {
		r.claim(u.bin, 1, latest.stage == fleet.Open)
		if len(used) > 1 && u.gang == 0 {
			u.gang = r.trials.number
		}
	}
	r.seat(latest.bin, 1)
}

func (r *round) undo() {
	a := r.account
	for _, u := range slices.Backward(r.trials.used) {
		if u.before.empty {
			a.withdraw(u.bin)
		}
		*u.bin = u.before
		if u.empty && u.room == bought {
			pay(a.charges[u.template], -1)
			r.purchases = r.purchases[:len(r.purchases)-1]
		} else {
			a.show(u.bin, u.summary())
		}
	}
	a.buyable.CopyFrom(r.trials.buyable)
}
