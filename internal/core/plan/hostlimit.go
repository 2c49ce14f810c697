package plan

// A scheduler may let jobs use only some of a host's slots. Bins that have reached
// the current need's limit are hidden from searches, until a need comes that could use them.

// allowance is how many more slots the current need may take of a bin, whatever is free there.
func (r *round) allowance(b *bin) int {
	if r.need.HostLimit == 0 {
		return b.free.Slots
	}
	return r.need.HostLimit - (b.slots - b.free.Slots)
}

// capKey is all that decides whether a need has reached its limit on a bin.
type capKey struct{ limit, slots int }

// hideCapped hides a bin on which the current need may not take so many slots, and reports whether it has.
func (r *round) hideCapped(b *bin, slots int) bool {
	if r.need.HostLimit == 0 || r.allowance(b) >= slots {
		return false
	}
	b.capped = true
	r.account.update(b)
	r.capped, r.cappedFor = append(r.capped, cappedBin{b, r.account}), capKey{r.need.HostLimit, r.need.perHost()}
	return true
}

type cappedBin struct {
	*bin
	account *account
}

// uncap shows the hidden bins again, unless the current need could not use them either.
func (r *round) uncap() {
	if len(r.capped) == 0 || r.cappedFor == (capKey{r.need.HostLimit, r.need.perHost()}) {
		return
	}
	for _, c := range r.capped {
		if c.capped {
			c.capped = false
			c.account.update(c.bin)
		}
	}
	r.capped = r.capped[:0]
}

// overHostLimit reports whether a copy needs more slots on one host than it may have there.
func (n *need) overHostLimit() bool { return n.HostLimit > 0 && n.perHost() > n.HostLimit }

// withinLimit is as many of a host's slots as jobs of the need may use.
func (n *need) withinLimit(slots int) int {
	if n.HostLimit > 0 {
		return min(slots, n.HostLimit)
	}
	return slots
}
