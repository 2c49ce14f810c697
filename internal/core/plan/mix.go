package plan

import (
	"cmp"
	"math"
)

// mixSteps bounds the search for the cheapest mix.
const mixSteps = 2000

// mixOption is a template that a mix may use: up to most hosts, each of which
// costs price and does so many slots of the work.
type mixOption struct {
	template    int
	price       float64
	slots, most int
}

func (o mixOption) perSlot() float64 { return o.price / float64(o.slots) }

// comparePrices treats prices that differ only by rounding as equal.
func comparePrices(a, b float64) int {
	if math.Abs(a-b) <= 1e-9*min(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}

// firstOfCheapestMix finds the cheapest mix of options that covers some slots
// of work, and returns the index of the first option in it, or 0 if no mix is
// enough. The options must be sorted by their price per slot.
func firstOfCheapestMix(options []mixOption, work int) int {
	// Every mix covers a multiple of the options' greatest common divisor.
	// Rounding the work up to one lets the search rule out more.
	unit := 0
	for _, o := range options {
		unit = gcd(unit, o.slots)
	}
	s := mixSearch{options: options, bestCost: math.Inf(1), stepsLeft: mixSteps}
	s.extend(0, ceilDiv(work, unit)*unit, 0, len(options))
	return s.bestFirst
}

// mixSearch is a branch and bound over how many hosts to take of each option.
// It tries the greedy mix first, so it has a fair answer whenever its steps run out.
type mixSearch struct {
	options   []mixOption
	stepsLeft int
	// bestCost and bestFirst are the cost and the first option of the best mix so far.
	bestCost  float64
	bestFirst int
}

// extend covers the remaining work with the options from i on. cost and first
// are those of the mix so far.
func (s *mixSearch) extend(i, work int, cost float64, first int) {
	if work <= 0 {
		if comparePrices(cost, s.bestCost) < 0 {
			s.bestCost = cost
			s.bestFirst = first
		}
		return
	}
	if i == len(s.options) {
		return
	}
	o := s.options[i]
	for n := min(o.most, ceilDiv(work, o.slots)); n >= 0 && s.stepsLeft > 0; n-- {
		s.stepsLeft--
		left := work - n*o.slots
		spent := cost + float64(n)*o.price
		if left > 0 && !s.canImprove(i+1, left, spent) {
			return // with fewer of this option, the mix can only cost more
		}
		if n > 0 {
			s.extend(i+1, left, spent, min(first, i))
		} else {
			s.extend(i+1, left, spent, first)
		}
	}
}

// canImprove reports whether the options from i on might finish a mix for less than the best so far.
func (s *mixSearch) canImprove(i, work int, cost float64) bool {
	return i < len(s.options) && comparePrices(cost+float64(work)*s.options[i].perSlot(), s.bestCost) < 0
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
