package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// match gives hosts the observation's entries: by instance ID where the
// scheduler gives one, and only otherwise by name or address.
func (f *Fleet) match(o *scheduler.Observation) {
	c := &f.cluster
	c.unknownIDs = map[string]bool{}
	var nameless, unknown, unmatched []*scheduler.Host
	for i := range o.Hosts {
		e := &o.Hosts[i]
		if e.InstanceID == "" {
			nameless = append(nameless, e)
		} else if h := f.index.withID(e.InstanceID); h == nil {
			c.unknownIDs[strings.ToLower(e.InstanceID)], unknown = true, append(unknown, e)
		} else {
			h.pair(e)
		}
	}
	f.adoptStrays(c.lists)
	for _, e := range unknown {
		if h := f.index.withID(e.InstanceID); h != nil {
			h.pair(e)
		}
	}
	strangers := map[string]time.Time{}
	for _, e := range nameless {
		if h := f.guess(e); h != nil {
			h.matched = e
			continue
		}
		unmatched = append(unmatched, e)
		if e.Status != scheduler.Unavailable {
			strangers[e.Name] = f.now
			if since, ok := c.strangers[e.Name]; ok {
				strangers[e.Name] = since
			}
		}
	}
	c.strangers = strangers
	f.markConfusions(o, unmatched)
}

// pair gives a host an entry. Of two with one ID, as after a change of name,
// it keeps the one that has more to lose.
func (h *host) pair(e *scheduler.Host) {
	if old := h.matched; old == nil || (e.Busy() && !old.Busy()) || (!old.Busy() && old.Status == scheduler.Unavailable) {
		h.matched = e
	}
}

// guess finds the host of an entry that has no instance ID.
func (f *Fleet) guess(e *scheduler.Host) *host {
	var holder *host
	for _, h := range f.index.labelled(e.Name) {
		if h.joined() && !h.Removed && h.Name == e.Name && h.matched == nil && (holder == nil || holder.dead()) {
			holder = h
		}
	}
	if holder != nil && !holder.dead() {
		return holder
	}
	fits := f.fitting(e)
	if holder != nil && (len(fits) == 0 || holder.couldHaveLeft(e)) {
		return holder
	}
	if len(fits) == 0 && e.Status == scheduler.Unavailable {
		return f.remains(e)
	}
	if len(fits) != 1 || fits[0].matched != nil || (fits[0].joined() && fits[0].entry != nil) {
		return nil
	}
	// An entry that was there before the launch is some other machine's.
	if since, ok := f.cluster.strangers[e.Name]; ok && since.Before(fits[0].LaunchedAt) && !fits[0].adopted {
		return nil
	}
	return fits[0]
}

// couldHaveLeft reports whether an entry is still a dead host's, though a live
// one has the name. It is not once it takes jobs, or has any that the dead one
// did not leave.
func (h *host) couldHaveLeft(e *scheduler.Host) bool {
	return e.Status != scheduler.OK && (!e.Busy() || (h.IdleSince.IsZero() && !h.Requeued))
}

// remains finds the dead host that has left an entry behind, having joined and
// ended between two observations.
func (f *Fleet) remains(e *scheduler.Host) *host {
	for _, h := range f.index.labelled(e.Name) {
		if h.dead() && !h.Removed && h.matched == nil && f.sameName(h.Name, e.Name) && (e.Address == "" || e.Address == h.Instance.Address) {
			return h
		}
	}
	return nil
}

// fitting are the live instances that an entry could be: those with its name,
// narrowed by its address, or failing that those with its address.
func (f *Fleet) fitting(e *scheduler.Host) []*host {
	var named, addressed []*host
	for _, h := range f.index.labelled(e.Name) {
		if !h.dead() && (f.sameName(h.Name, e.Name) || f.sameName(h.Instance.Name, e.Name) || h.Instance.Address == e.Name) {
			named = append(named, h)
		}
	}
	if len(named) == 1 || e.Address == "" {
		return named
	}
	for _, h := range f.index.labelled(e.Address) {
		if !h.dead() && h.Instance.Address == e.Address && (len(named) == 0 || slices.Contains(named, h)) {
			addressed = append(addressed, h)
		}
	}
	if len(addressed) == 0 {
		return named
	}
	return addressed
}

// markConfusions finds, among hosts with no entry, those whose name another's
// entry has, and those that an entry with no ID and no host could be.
func (f *Fleet) markConfusions(o *scheduler.Observation, unmatched []*scheduler.Host) {
	// A busy entry with no ID could be any host whose address is not yet known.
	anonymous := slices.ContainsFunc(unmatched, (*scheduler.Host).Busy)
	unlisted := 0
	for _, h := range f.hosts {
		h.displaced, h.doubted = false, false
		if h.matched == nil && !h.Removed {
			unlisted++
			h.doubted = anonymous && h.Instance.Address == "" && h.Instance.State == providers.Running
		}
	}
	if unlisted == 0 {
		return
	}
	for i := range o.Hosts {
		e := &o.Hosts[i]
		for _, h := range f.index.labelled(e.Name) {
			h.displaced = h.displaced || (h.matched == nil && f.sameName(h.Name, e.Name))
		}
	}
	for _, e := range unmatched {
		// An idle one that is open counts where it will have its host once the
		// cloud has shown the others gone. Otherwise nobody might ever close it.
		fits := f.fitting(e)
		if e.Busy() || (e.Status == scheduler.OK && slices.ContainsFunc(fits, func(h *host) bool { return h.Terminated })) {
			for _, h := range fits {
				h.doubted = h.doubted || (h.matched == nil && (e.Busy() || !h.Terminated))
			}
		}
	}
	// A holder that is dying may be hiding its successor, which has its address.
	for _, h := range f.hosts {
		if e := h.matched; e != nil && e.InstanceID == "" && (e.Busy() || e.Status == scheduler.OK) && len(f.index.labelled(h.Instance.Address)) > 1 {
			for _, other := range f.fitting(e) {
				other.doubted = other.matched == nil
			}
		}
	}
}
