package plan

import (
	"cmp"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// round is a plan in the making.
type round struct {
	*Plan
	// stocked are the bins of the stock, and purchases those bought, in order.
	stocked   []bin
	purchases []*bin

	cursor
	trials  trials
	chooser chooser
	// These are scratch space.
	matched, tied, affordable resreq.Set
}

// cursor is how far placing has got.
type cursor struct {
	*need
	account *account
	// index is the need's, and left counts its copies that have no room yet.
	index, left int
	// job is the one that the next copy belongs to, and jobLeft counts its copies to come.
	job, jobLeft int
}

// account is what one account has and may buy.
type account struct {
	name string
	inventory
	// charges has, for each configured template, the limits that apply to it.
	charges [][]charge
	// buyable are the templates that are not yet known to have met a limit.
	buyable resreq.Set
	// stranded are the templates on which some job of several hosts that has
	// no room could run, and hopeless are the last few of those jobs.
	stranded resreq.Set
	hopeless []*need
}

func newRound(p *Plan) *round {
	newSet := p.menu.index.NewSet
	r := &round{
		Plan: p, matched: newSet(), tied: newSet(), affordable: newSet(),
		trials:  trials{members: newSet(), sellers: newSet(), buyable: newSet(), untried: newSet()},
		chooser: chooser{options: newSet()},
	}
	for _, name := range p.demand.accounts {
		a := &account{name: name, inventory: newInventory(p.menu), buyable: newSet(), stranded: newSet()}
		a.charges = make([][]charge, len(p.menu.configured()))
		for t := range a.charges {
			a.charges[t] = p.market.charges(t, name)
			if p.market.sells(t) && afford(a.charges[t]) > 0 {
				a.buyable.Add(t)
			}
		}
		p.accounts = append(p.accounts, a)
	}
	r.unpack()
	return r
}

// place finds room for as many copies of a need as it can.
func (r *round) place(i int) {
	n := &r.demand.needs[i]
	r.cursor = cursor{need: n, account: r.accounts[n.account], index: i, left: n.copies, job: int(n.from), jobLeft: r.jobs().Count(int(n.from))}
	for r.left > 0 {
		if n.several() {
			if !r.placeSeveral() {
				return
			}
		} else if !r.placeOnOne() {
			return
		}
	}
}

// placeOnOne fills one host with copies that need no other.
func (r *round) placeOnOne() bool {
	want := search{space: r.space(r.Slots)}
	b := r.find(r.eligible, &want)
	if b == nil {
		b = r.buy(r.eligible, &want)
		if b == nil {
			return false
		}
	}
	r.fill(b, want.space)
	return true
}

func (r *round) fill(b *bin, each space) {
	copies := 1
	if !r.Exclusive {
		copies = min(r.left, b.free.copies(each))
	}
	r.take(b, each, copies)
	r.claim(b, copies, b.stage == fleet.Open)
	r.seat(b, copies)
}

// find gives the bin that a copy should go on, among those of some templates, or nil.
func (r *round) find(among resreq.Set, want *search) *bin {
	if b := r.findOn(&r.account.near, among, want); b != nil {
		return b
	}
	return r.findOn(&r.account.coming, among, want)
}

func (r *round) findOn(f *floor, among resreq.Set, want *search) *bin {
	if !r.Exclusive && intersect(r.matched, among, f.used.stocked) {
		for b := range f.used.firsts(r.matched, want) {
			return b
		}
	}
	if !intersect(r.matched, among, f.empty.stocked) {
		return nil
	}
	// Of the empty bins that will be ready soonest, take the one that would be bought.
	var soonest *bin
	ties := 0
	for b := range f.empty.firsts(r.matched, want) {
		order := -1
		if soonest != nil {
			order = cmp.Or(cmp.Compare(b.stage, soonest.stage), b.since.Compare(soonest.since))
		}
		if order < 0 {
			soonest, ties = b, 0
			clear(r.tied)
		}
		if order <= 0 {
			r.tied.Add(b.template)
			ties++
		}
	}
	if ties <= 1 {
		return soonest
	}
	return f.empty.shelves[r.chooseInStock(r.tied, among, &f.empty, want)].find(want, 1)
}

// forSale sets r.affordable to those of some templates that can be bought for
// a search, and reports whether there are any.
func (r *round) forSale(among resreq.Set, want *search) bool {
	if r.gated || !intersect(r.affordable, among, r.account.buyable) {
		clear(r.affordable)
		return false
	}
	r.menu.index.Fitting(templates.Shape{Slots: want.slots, MemMB: want.mem, GPUs: want.gpus}, r.matched)
	return intersect(r.affordable, r.affordable, r.matched)
}

// buy adds an empty bin of the best of some templates, or returns nil.
func (r *round) buy(among resreq.Set, want *search) *bin {
	a := r.account
	r.forSale(among, want)
	for !r.affordable.Empty() {
		t := r.choose(r.affordable, nil)
		r.affordable.Remove(t)
		if afford(a.charges[t]) == 0 {
			a.buyable.Remove(t) // another template, or account, has used up a limit that they share
			continue
		}
		b := &bin{template: t, room: bought, stage: fleet.Coming, site: want.site, free: spaceOf(r.menu.templates[t].Shape), empty: true}
		b.pinned = b.site != nil
		if !b.pinned {
			b.site = a.site(r.menu, t, soleLocation(r.market.poolsFor(t, nil, want.slots)))
		}
		b.hostSlots = largestHost(r.menu.templates[t], r.market.poolsFor(t, want.site, 0))
		if b.hostSlots < want.slots {
			continue // the sizes that would do are held
		}
		pay(a.charges[t], 1)
		if afford(a.charges[t]) == 0 {
			a.buyable.Remove(t)
		}
		r.purchases = append(r.purchases, b)
		return b
	}
	return nil
}

// take uses a bin's space for some copies.
func (r *round) take(b *bin, each space, copies int) {
	a := r.account
	if b.empty && b.room != bought {
		a.show(b, summary{})
	}
	b.free, b.widest = b.free.less(each, copies), max(b.widest, each.slots)
	if r.Exclusive {
		b.free = space{}
	}
	if b.empty {
		b.empty = false
		a.add(b)
	} else {
		a.show(b, b.summary())
	}
}

// claim records that a bin has work. ready says that it waits for no other host.
func (r *round) claim(b *bin, copies int, ready bool) {
	unclaimed := b.copies == 0
	b.last, b.copies = r.need, b.copies+copies
	if b.room == bought {
		return
	}
	c := &r.Claims[b.room]
	if unclaimed {
		c.Hosts++
	}
	if ready && !c.Ready {
		c.Ready, c.Job, c.Since = true, r.jobs().ID(r.job), r.jobs().PendingSince(r.job)
	}
}

// seat records that some copies have room, of which b is the last to be ready.
func (r *round) seat(b *bin, copies int) {
	r.left -= copies
	r.placed[r.index] += copies
	s := seat{need: r.index, template: b.template, stage: b.stage}
	if n := len(r.seats) - 1; n >= 0 && r.seats[n].need == s.need && r.seats[n].template == s.template && r.seats[n].stage == s.stage {
		r.seats = r.seats[:n]
	}
	s.upTo = r.placed[r.index]
	r.seats = append(r.seats, s)

	r.jobLeft -= copies
	for r.jobLeft <= 0 && r.left > 0 {
		r.job++
		r.jobLeft += r.jobs().Count(r.job)
	}
}
