package plan

import (
	"math"

	"github.com/ebroker-project/ebroker/templates"
)

// space is an amount of what jobs take up.
type space struct{ slots, mem, gpus int }

// boundless is the memory of a template that does not state any.
const boundless = math.MaxInt / 2

func spaceOf(s templates.Shape) space {
	if s.MemMB == 0 {
		return space{s.Slots, boundless, s.GPUs}
	}
	return space{s.Slots, s.MemMB, s.GPUs}
}

func (s space) holds(o space) bool { return s.slots >= o.slots && s.mem >= o.mem && s.gpus >= o.gpus }

// copies is how many times o, which has a slot at least, fits in s.
func (s space) copies(o space) int {
	n := s.slots / o.slots
	if o.mem > 0 {
		n = min(n, s.mem/o.mem)
	}
	if o.gpus > 0 {
		n = min(n, s.gpus/o.gpus)
	}
	return n
}

func (s space) less(o space, times int) space {
	return space{s.slots - times*o.slots, s.mem - times*o.mem, s.gpus - times*o.gpus}
}

// shelf keeps bins in order, and finds the first that has room without looking
// at each. It is a binary tree in an array, with the bins as its leaves.
type shelf struct {
	bins []*bin
	tree []summary
	// stocked counts the bins that show a free slot.
	stocked int
}

// summary says what the bins under a node have at most.
type summary struct {
	space
	// sites has a bit for each site among them. Sites may share a bit.
	sites uint64
}

// search is what a bin is wanted for.
type search struct {
	space
	// site is nil where any will do.
	site *site
	// trial leaves out the bins that this trial has used, and passed says that it has.
	trial  int
	passed bool
}

func (s *shelf) push(b *bin) {
	if len(s.bins) == len(s.tree)/2 {
		s.grow()
	}
	s.bins = append(s.bins, b)
	s.set(len(s.bins)-1, b.summary())
}

func (s *shelf) pop() {
	s.set(len(s.bins)-1, summary{})
	s.bins = s.bins[:len(s.bins)-1]
}

func (s *shelf) grow() {
	old := s.tree[len(s.tree)/2:]
	leaves := max(2*len(old), 1)
	s.tree = make([]summary, 2*leaves)
	copy(s.tree[leaves:], old)
	for i := leaves - 1; i > 0; i-- {
		s.tree[i] = merge(s.tree[2*i], s.tree[2*i+1])
	}
}

func (s *shelf) set(at int, to summary) {
	leaf := len(s.tree)/2 + at
	s.stocked += min(to.slots, 1) - min(s.tree[leaf].slots, 1)
	for i := leaf; i > 0 && s.tree[i] != to; i /= 2 {
		s.tree[i] = to
		to = merge(to, s.tree[i^1])
	}
}

func merge(a, b summary) summary {
	return summary{space{max(a.slots, b.slots), max(a.mem, b.mem), max(a.gpus, b.gpus)}, a.sites | b.sites}
}

// find gives the first bin that will do among those under a node, or nil. The
// root is node 1.
func (s *shelf) find(want *search, node int) *bin {
	if n := &s.tree[node]; !n.holds(want.space) || (want.site != nil && n.sites&want.site.bit == 0) {
		return nil
	}
	if leaves := len(s.tree) / 2; node >= leaves {
		b := s.bins[node-leaves]
		if want.site != nil && b.site != want.site {
			return nil
		}
		if want.trial != 0 && b.trial == want.trial {
			want.passed = true
			return nil
		}
		return b
	}
	if b := s.find(want, 2*node); b != nil {
		return b
	}
	return s.find(want, 2*node+1)
}

// next gives the first bin after b that will do, or nil.
func (s *shelf) next(want *search, b *bin) *bin {
	for node := len(s.tree)/2 + b.at; node > 1; node /= 2 {
		if node%2 == 0 {
			if found := s.find(want, node+1); found != nil {
				return found
			}
		}
	}
	return nil
}
