package fleet

import "slices"

// stir has the steps that follow look at a host, until it is at rest again.
func (f *Fleet) stir(h *host) {
	if !h.restless {
		h.restless, f.restless = true, append(f.restless, h)
	}
}

// atRest reports whether no call can fall due for a host until its record
// changes or a snapshot lacks it. Most hosts are, for most of their lives.
func (f *Fleet) atRest(h *host) bool {
	return h.State == Allocated && !h.Closure && (h.Admitted || h.adopted) && f.hookFor(h) == "" && !h.Autopsy && h.absences == 0
}

// calm ends a step by letting go of the hosts that have come to rest.
func (f *Fleet) calm() {
	f.restless = slices.DeleteFunc(f.restless, func(h *host) bool {
		if f.atRest(h) {
			h.restless, h.condemned, h.reprieved = false, false, false
		}
		return !h.restless
	})
}
