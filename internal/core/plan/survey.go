package plan

import (
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// least is the fewest slots that a copy will ask of any one host.
func (n *need) least() int { return (n.Slots-1)%n.grain() + 1 }

// survey is at least as many slots as a trial would find in stock at a venue,
// or enough for the copy. It changes nothing, and so costs far less than a
// trial that fails.
func (r *round) survey(v venue) (slots int) {
	r.admits(v, v.like)
	want := search{space: r.space(r.least()), site: v.site}
	for k := range r.racks {
		if !intersect(r.matched, r.trials.members, k.stocked) {
			continue
		}
		for first := range k.firsts(r.matched, &want) {
			shelf := k.shelves[first.template]
			for b := first; b != nil; b = shelf.next(&want, b) {
				if r.spreads() {
					slots += r.usable(b.free)
				} else {
					slots += r.grain()
				}
				if slots >= r.Slots {
					return slots
				}
			}
		}
	}
	return slots
}

// unlocated finds the eligible templates that may have room where the location is not known.
func (r *round) unlocated(dst resreq.Set) {
	clear(dst)
	want := search{space: r.space(r.least())}
	for k := range r.racks {
		if intersect(r.matched, r.eligible, r.account.adrift) && intersect(r.matched, r.matched, k.stocked) {
			for b := range k.firsts(r.matched, &want) {
				dst.Add(b.template)
			}
		}
	}
}

// racks yields those that the current need may use.
func (r *round) racks(yield func(*rack) bool) {
	a := r.account
	_ = yield(&a.near.empty) && yield(&a.coming.empty) && !r.Exclusive && yield(&a.near.used) && yield(&a.coming.used)
}
