package resreq

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Merge adds a lower level's requirement, such as a queue's, to a job's. A simple
// one is added to each term. A compound one counts only if the job has none.
func Merge(higher, lower Ways) Ways {
	if len(higher) == 1 && reflect.DeepEqual(higher[0].Terms, []Term{{}}) {
		return lower
	}
	if slices.ContainsFunc(lower, Way.compound) {
		return higher
	}
	var merged Ways
	for _, h := range higher {
		for _, l := range lower {
			w := Way{Terms: slices.Clone(h.Terms), Delay: max(h.Delay, l.Delay)}
			for t := range w.Terms {
				w.Terms[t].Inherit(l.Terms[0].Requirement)
			}
			merged = append(merged, w)
		}
	}
	return merged[:min(len(merged), maxWays)]
}

func (w Way) compound() bool { return len(w.Terms) > 1 || w.Terms[0].Slots > 0 }

// Inherit adds a lower level's requirement. Selections add up; of the rest,
// the higher level wins.
func (r *Requirement) Inherit(lower Requirement) {
	r.Select = And(r.Select, lower.Select)
	r.Mem, r.Tmp, r.GPUs = cmp.Or(r.Mem, lower.Mem), cmp.Or(r.Tmp, lower.Tmp), cmp.Or(r.GPUs, lower.GPUs)
	for _, u := range lower.Other {
		if !slices.ContainsFunc(r.Other, func(own Usage) bool { return strings.EqualFold(own.Name, u.Name) }) {
			r.Other = append(slices.Clip(r.Other), u)
		}
	}
	if r.Span.IsZero() {
		r.Span = lower.Span
	}
	r.Affinity = cmp.Or(r.Affinity, lower.Affinity)
	r.Same = strings.Trim(r.Same+":"+lower.Same, ":")
}
