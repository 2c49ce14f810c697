package queue

import "slices"

// ordered is a set, kept sorted. No two of its members have the same order.
type ordered[T interface{ order() int }] []T

// search gives the place of the first member whose order is at least n.
func (o ordered[T]) search(n int) (place int, found bool) {
	return slices.BinarySearchFunc(o, n, func(member T, n int) int { return member.order() - n })
}

func (o *ordered[T]) insert(member T) {
	if i, found := o.search(member.order()); !found {
		*o = slices.Insert(*o, i, member)
	}
}

// remove costs nothing at the front, where a queue loses most of its members.
func (o *ordered[T]) remove(member T) {
	switch i, found := o.search(member.order()); {
	case !found:
	case i == 0 && len(*o) > 1:
		clear((*o)[:1])
		*o = (*o)[1:]
	default:
		*o = slices.Delete(*o, i, i+1)
	}
}

// ends is a heap of the runs that will finish, soonest first.
type ends []*run

func (e ends) Len() int { return len(e) }

func (e ends) Less(i, j int) bool {
	if c := e[i].end.Compare(e[j].end); c != 0 {
		return c < 0
	}
	return e[i].serial < e[j].serial
}

func (e ends) Swap(i, j int) {
	e[i], e[j] = e[j], e[i]
	e[i].place, e[j].place = i, j
}

func (e *ends) Push(x any) {
	r := x.(*run)
	r.place, *e = len(*e), append(*e, r)
}

func (e *ends) Pop() any {
	last := len(*e) - 1
	r := (*e)[last]
	(*e)[last], *e = nil, (*e)[:last]
	return r
}
