package plan

import (
	"iter"
	"math"
	"slices"

	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// rack has a shelf for each template.
type rack struct {
	shelves []*shelf
	// stocked are the templates whose shelves have a free slot.
	stocked resreq.Set
	// misses spare a long queue from searching, job after job, among leftovers
	// that have slots and too little memory.
	misses []miss
}

// miss is what has been learnt from the failed searches that differ in memory alone.
type miss struct {
	slots, gpus int
	site        *site
	// mem has, for each template, more than any bin there could give such a search.
	mem []int
}

// firsts yields, for each of some templates in turn, its first bin that will do.
func (k *rack) firsts(among resreq.Set, want *search) iter.Seq[*bin] {
	return func(yield func(*bin) bool) {
		known := k.missesLike(want)
		for t := range among.All() {
			if known != nil && want.mem >= known[t] {
				continue
			}
			want.passed = false
			if b := k.shelves[t].find(want, 1); b == nil && known != nil && !want.passed {
				known[t] = want.mem
			} else if b != nil && !yield(b) {
				return
			}
		}
	}
}

// missesLike is nil once there are too many kinds of search to keep track of.
func (k *rack) missesLike(want *search) []int {
	const kinds = 64
	if want.site != nil && want.site.location == "" {
		return nil // it has one template, and there is such a site for each
	}
	for i := range k.misses {
		if m := &k.misses[i]; m.site == want.site && m.slots == want.slots && m.gpus == want.gpus {
			return m.mem
		}
	}
	if len(k.misses) == kinds {
		return nil
	}
	k.misses = append(k.misses, miss{want.slots, want.gpus, want.site, slices.Repeat([]int{math.MaxInt}, len(k.shelves))})
	return k.misses[len(k.misses)-1].mem
}

// allowFor forgets the misses that a bin would have answered.
func (k *rack) allowFor(b *bin) {
	for i := range k.misses {
		if m := &k.misses[i]; b.free.slots >= m.slots && b.free.gpus >= m.gpus && (m.site == nil || m.site == b.site) {
			m.mem[b.template] = max(m.mem[b.template], b.free.mem+1)
		}
	}
}

func (k *rack) restock(template int) {
	if k.shelves[template].stocked > 0 {
		k.stocked.Add(template)
	} else {
		k.stocked.Remove(template)
	}
}
