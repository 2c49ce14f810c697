package plan

import (
	"cmp"
	"math"
)

// lot is a template as something to buy: up to most hosts, each of which costs
// price and does so many slots of the work.
type lot struct {
	template    int
	price       float64
	slots, most int
}

func (l lot) rate() float64 { return l.price / float64(l.slots) }

// comparePrices takes prices that differ by rounding alone for equal.
func comparePrices(a, b float64) int {
	if math.Abs(a-b) <= 1e-9*min(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}

// firstOfCheapest finds the cheapest mix of lots that covers some slots of
// work, and returns the place of the first lot in it. Lots are in order of
// rate. Where no mix is enough, the first lot is as good a start as any.
func firstOfCheapest(lots []lot, work int) int {
	// No mix covers less than a multiple of what all the lots have in common.
	unit := 0
	for _, l := range lots {
		unit = gcd(unit, l.slots)
	}
	s := mixSearch{lots: lots, cost: math.Inf(1), steps: 2000}
	s.extend(0, (work+unit-1)/unit*unit, 0, len(lots))
	return s.first
}

// mixSearch is a branch and bound over how many hosts to take of each lot. It
// begins with the greedy mix, so its steps may run out at any point.
type mixSearch struct {
	lots  []lot
	cost  float64
	first int
	steps int
}

func (s *mixSearch) extend(i, work int, cost float64, first int) {
	if work <= 0 {
		if comparePrices(cost, s.cost) < 0 {
			s.cost, s.first = cost, first
		}
		return
	}
	if i == len(s.lots) {
		return
	}
	l := s.lots[i]
	for n := min(l.most, (work+l.slots-1)/l.slots); n >= 0 && s.steps > 0; n-- {
		s.steps--
		left, spent := work-n*l.slots, cost+float64(n)*l.price
		if left > 0 && (i+1 == len(s.lots) || comparePrices(spent+float64(left)*s.lots[i+1].rate(), s.cost) >= 0) {
			return // fewer of this lot can only be dearer still
		}
		if n > 0 {
			s.extend(i+1, left, spent, min(first, i))
		} else {
			s.extend(i+1, left, spent, first)
		}
	}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
