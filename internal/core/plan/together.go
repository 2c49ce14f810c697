package plan

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

// A cloud that refuses many hosts at once may still sell fewer. Such a hold
// stops only the jobs that need as many.

func (s *supply) holdTogether(t int, p templates.Pool, hosts int) *fleet.Hold {
	for _, h := range s.together {
		if h.Together <= hosts && h.Covers(s.tables.templates[t], p) {
			return h
		}
	}
	return nil
}

// holdOnGang gives a hold if none of some pools may be asked for so many hosts at once.
func (s *supply) holdOnGang(t int, pools []templates.Pool, hosts int) (h *fleet.Hold) {
	for _, p := range pools {
		h = s.holdTogether(t, p, hosts)
		if h == nil {
			break
		}
	}
	return h
}

// forGang leaves out of some pools those that may not be asked for so many hosts at once.
func (s *supply) forGang(t int, pools []templates.Pool, hosts int) []templates.Pool {
	if len(s.together) == 0 {
		return pools
	}
	return slices.DeleteFunc(slices.Clone(pools), func(p templates.Pool) bool { return s.holdTogether(t, p, hosts) != nil })
}

// refusedTemplate gives one of which an attempt has bought more hosts than it may be asked for, or -1.
func (r *round) refusedTemplate(steps []step, l *location) int {
	if len(r.supply.together) == 0 {
		return -1
	}
	// A bin that an earlier job of one host has bought will be asked for with the others.
	bought, counted := map[int]int{}, map[*bin]bool{}
	for i := range steps {
		if b := steps[i].bin; b.bought() && b.gang == 0 && !counted[b] {
			counted[b] = true
			bought[b.template]++
		}
	}
	for i := range steps {
		b := steps[i].bin
		hosts := bought[b.template]
		if counted[b] && hosts > 1 && r.supply.holdOnGang(b.template, r.supply.poolsFor(b.template, l, b.weights), hosts) != nil {
			return b.template
		}
	}
	return -1
}
