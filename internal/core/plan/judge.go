package plan

import (
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

// farSmaller is the share of a host's price, or size, under which smaller
// hosts are worth the move.
const farSmaller = 0.25

// judge finds the hosts that should go before they are idle for long: those
// that wait for others in vain, and those far larger than their work.
func (r *round) judge() {
	byName := map[string]*account{}
	for _, a := range r.accounts {
		byName[a.name] = a
	}
	placed := make([]*bin, len(r.stock.Rooms))
	for i := range r.stocked {
		placed[r.stocked[i].room] = &r.stocked[i]
	}
	verdicts := map[workload]bool{}
	for i := range r.stock.Rooms {
		room, claim := &r.stock.Rooms[i], &r.Claims[i]
		if room.Gang && claim.Hosts == 0 && room.Template >= 0 {
			a := byName[room.Account]
			claim.Surplus = a != nil && a.stranded.Has(room.Template)
		}
		if room.Stage != fleet.Open || room.Used.Slots == 0 || room.Full {
			continue
		}
		w := workloadOf(room, placed[i])
		oversized, known := verdicts[w]
		if !known {
			oversized = r.oversized(w)
			verdicts[w] = oversized
		}
		claim.Oversized, claim.Fed = oversized, oversized && claim.Hosts > 0
	}
}

// workload is what runs on a host, with what has been placed there.
type workload struct {
	template int
	account  string
	space
	jobs       int
	memUnknown bool
	// sample is a need that has been placed there, or nil.
	sample *need
}

func workloadOf(room *fleet.Room, b *bin) workload {
	w := workload{
		template: room.Template, account: room.Account, space: space{room.Used.Slots, room.Used.MemMB, room.Used.GPUs},
		jobs: max(room.Jobs, 1), memUnknown: room.MemUnknown,
	}
	if b != nil && b.copies > 0 {
		w.space, w.jobs, w.sample = spaceOf(room.Shape).less(b.free, 1), w.jobs+b.copies, b.last
	}
	return w
}

// oversized reports whether the hosts that would be bought for a workload, were
// it pending, come to far less than the host that it has.
func (r *round) oversized(w workload) bool {
	sample := w.sample
	if sample == nil {
		sample = r.sample(w)
	}
	if sample != nil {
		r.tied.CopyFrom(sample.eligible)
		if w.memUnknown && sample.MemMB > 0 {
			w.mem = w.slots*sample.MemMB + w.jobs*sample.HostMemMB
		}
	} else {
		// With nothing to say what its jobs ask for, stay close to what they have.
		_ = r.menu.index.Select("", r.tied) // a blank expression is always read
		r.tied.And(r.menu.byProvider[r.menu.templates[w.template].Provider])
	}
	job := space{ceilDiv(w.slots, w.jobs), ceilDiv(w.mem, w.jobs), ceilDiv(w.gpus, w.jobs)}
	r.menu.index.Fitting(templates.Shape{Slots: job.slots, MemMB: job.mem, GPUs: job.gpus}, r.matched)
	r.tied.And(r.matched)

	for t := range r.tied.All() {
		if !r.preferred(t, w.template) || largestHost(r.menu.templates[t], r.market.pools[t]) < job.slots {
			continue
		}
		hosts := ceilDiv(w.jobs, spaceOf(r.menu.templates[t].Shape).copies(job))
		if r.dwarfs(w.template, t, hosts) && afford(r.market.charges(t, w.account)) >= hosts {
			return true
		}
	}
	return false
}

// sample is an urgent need that could run beside a workload, or nil.
func (r *round) sample(w workload) *need {
	for i := range r.demand.needs[:min(lookAhead, len(r.demand.needs))] {
		if n := &r.demand.needs[i]; r.accounts[n.account].name == w.account && n.eligible.Has(w.template) {
			return n
		}
	}
	return nil
}

// preferred reports whether a small template would be bought before a large
// one. Otherwise the large one would only be drained to be bought again.
func (r *round) preferred(small, large int) bool {
	switch {
	case r.menu.tiers[small] != r.menu.tiers[large]:
		return small < large
	case r.market.prices[small] != nil && r.market.prices[large] != nil:
		return true
	case r.menu.serialFit != nil:
		return r.menu.serialFit[small] < r.menu.serialFit[large]
	}
	return small < large
}

// dwarfs reports whether one large host is far more than so many small ones.
func (r *round) dwarfs(large, small, hosts int) bool {
	n := float64(hosts)
	if a, b := r.market.prices[large], r.market.prices[small]; a != nil && b != nil {
		return *a > 0 && comparePrices(n**b, farSmaller**a) <= 0
	}
	a, b := r.menu.templates[large].Shape, r.menu.templates[small].Shape
	far := func(large, small int) bool { return large > 0 && n*float64(small) <= farSmaller*float64(large) }
	return b.Slots <= a.Slots && b.MemMB <= a.MemMB && b.GPUs <= a.GPUs &&
		(far(a.Slots, b.Slots) || (b.MemMB > 0 && far(a.MemMB, b.MemMB)) || far(a.GPUs, b.GPUs))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
