package fleet

import "github.com/ebroker-project/ebroker/providers"

// large reports whether so many hosts are too large a share of a fleet to give
// up on the word of one reading.
func large(hosts, of int) bool { return hosts >= 3 && 4*hosts >= of }

// reprieve spares, until the next observation, the hosts that this one would
// be the first to end, if they are many.
func (f *Fleet) reprieve() {
	var first []*host
	live := len(f.hosts)
	for _, h := range f.restless {
		ends := (h.State == Draining && f.drained(h)) || (h.State == Booting && f.overdue(h))
		if ends && !h.condemned {
			first = append(first, h)
		}
		h.condemned, h.reprieved = ends, false
		if !h.live() {
			live--
		}
	}
	if large(len(first), live) {
		for _, h := range first {
			h.reprieved = true
		}
		f.cluster.soon = true
	}
}

// incredible reports whether a snapshot is the first to say that many of a
// provider's hosts have stopped or ended behind our back. If so, it asks for another.
// known is parallel to instances, and nil for one with no host.
func (f *Fleet) incredible(c *cloud, known []*host, instances []providers.Instance) bool {
	lost, live := 0, len(c.hosts)
	for i, h := range known {
		if h != nil && h.lostIn(instances[i].State) {
			lost++
		}
	}
	for _, h := range f.restless {
		if h.cloud == c && !h.live() {
			live--
		}
	}
	c.alarmed = !c.alarmed && large(lost, live)
	c.soon = c.soon || c.alarmed
	return c.alarmed
}

// lostIn reports whether an instance's state is news that costs the host its jobs.
func (h *host) lostIn(s providers.State) bool {
	return (s == providers.Stopped || ended(s)) && h.joined() && h.live() && h.State != Returning && h.Cause != Reclaimed
}
