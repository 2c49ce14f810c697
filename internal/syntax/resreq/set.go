package resreq

import (
	"iter"
	"math/bits"
	"slices"
)

// Set is some of an [Index]'s templates: bit i stands for template i. Sets
// that are combined must come from one index.
type Set []uint64

func newSet(n int) Set { return make(Set, (n+63)/64) }

// Has reports whether template i is in the set.
func (s Set) Has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// Add puts template i in the set.
func (s Set) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Remove takes template i out of the set.
func (s Set) Remove(i int) { s[i>>6] &^= 1 << (i & 63) }

// And keeps only what is also in other.
func (s Set) And(other Set) {
	for i, w := range other[:len(s)] {
		s[i] &= w
	}
}

// AndNot removes what is in other.
func (s Set) AndNot(other Set) {
	for i, w := range other[:len(s)] {
		s[i] &^= w
	}
}

// Or adds what is in other.
func (s Set) Or(other Set) {
	for i, w := range other[:len(s)] {
		s[i] |= w
	}
}

// CopyFrom makes the set the same as other.
func (s Set) CopyFrom(other Set) { copy(s, other) }

// Empty reports whether the set has no template.
func (s Set) Empty() bool {
	return !slices.ContainsFunc(s, func(w uint64) bool { return w != 0 })
}

// All yields the templates of the set, lowest first.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, w := range s {
			for ; w != 0; w &= w - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(w)) {
					return
				}
			}
		}
	}
}

// invert replaces the set by the rest of all.
func (s Set) invert(all Set) {
	for i, w := range all[:len(s)] {
		s[i] = w &^ s[i]
	}
}

// sortedIndex answers "which templates have at least x" with a binary search.
type sortedIndex struct {
	values []float64 // the distinct values, ascending
	sets   []Set     // sets[k] have values[k] or more; one more, at the end, is empty
}

// newSortedIndex orders those of n templates that have a value.
func newSortedIndex(n int, value func(i int) (float64, bool)) sortedIndex {
	var l sortedIndex
	holders := map[float64][]int{}
	for i := range n {
		if x, ok := value(i); ok {
			holders[x] = append(holders[x], i)
			l.values = append(l.values, x)
		}
	}
	slices.Sort(l.values)
	l.values = slices.Compact(l.values)
	l.sets = make([]Set, len(l.values)+1)
	l.sets[len(l.values)] = newSet(n)
	for k, x := range slices.Backward(l.values) {
		l.sets[k] = slices.Clone(l.sets[k+1])
		for _, i := range holders[x] {
			l.sets[k].Add(i)
		}
	}
	return l
}

// split gives the templates with at least x, and those with more than x.
func (l *sortedIndex) split(x float64) (atLeast, above Set) {
	lo, hi := 0, len(l.values)
	for lo < hi {
		if mid := (lo + hi) >> 1; l.values[mid] < x {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	if lo < len(l.values) && l.values[lo] == x {
		return l.sets[lo], l.sets[lo+1]
	}
	return l.sets[lo], l.sets[lo]
}

func (l *sortedIndex) atLeast(x int) Set {
	s, _ := l.split(float64(x))
	return s
}
