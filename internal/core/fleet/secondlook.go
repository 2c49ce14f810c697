package fleet

import "github.com/ebroker-project/ebroker/providers"

// large reports whether so many hosts are too large a share of a fleet to give
// up on the word of one reading.
func large(hosts, of int) bool { return hosts >= 3 && 4*hosts >= of }

// verdict is what the latest observation would have done to a host.
type verdict uint8

const (
	stays verdict = iota
	// goesIfSeenAgain waits for the next observation to agree.
	goesIfSeenAgain
	goes
)

// deferMassReturn spares, until the next observation, the hosts that this one
// would be the first to end, if they are many.
func (f *Fleet) deferMassReturn() {
	var first []*host
	live := len(f.hosts.all)
	for _, h := range f.hosts.active {
		if !h.live() {
			live--
		}
		ends := (h.State == Draining && f.drained(h)) || (h.State == Booting && f.cluster.reached(f.joinDeadline(h)))
		if !ends {
			h.verdict = stays
			continue
		}
		if h.verdict == stays {
			first = append(first, h)
		}
		h.verdict = goes
	}
	if large(len(first), live) {
		for _, h := range first {
			h.verdict = goesIfSeenAgain
		}
		f.cluster.soon = true
	}
}

// weighLosses sets c.alarmed if a snapshot is the first to say that many of a
// provider's hosts have stopped or ended behind our back, and then asks for
// another. known is parallel to instances, and nil for one with no host.
func (f *Fleet) weighLosses(c *cloud, known []*host, instances []providers.Instance) {
	lost, live := 0, len(c.hosts)
	for i, h := range known {
		if h != nil && h.lostIn(instances[i].State) {
			lost++
		}
	}
	for _, h := range f.hosts.active {
		if h.cloud == c && !h.live() {
			live--
		}
	}
	c.alarmed = !c.alarmed && large(lost, live)
	c.soon = c.soon || c.alarmed
}

// lostIn reports whether an instance's state is news that costs the host its jobs.
func (h *host) lostIn(s providers.State) bool {
	return (s == providers.Stopped || ended(s)) && h.joined() && h.live() && h.State != Returning && h.Cause != Reclaimed
}
