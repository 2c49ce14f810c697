package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// match pairs hosts with the observation's entries: by instance ID where the
// scheduler gives one, and only otherwise by name or address.
func (f *Fleet) match(o *scheduler.Observation) map[*host]*scheduler.Host {
	c := &f.cluster
	c.unknownIDs = map[string]bool{}
	for i := range o.Hosts {
		if id := o.Hosts[i].InstanceID; id != "" && f.index.withID(id) == nil {
			c.unknownIDs[strings.ToLower(id)] = true
		}
	}
	f.adoptStrays(c.lists)

	entries := make(map[*host]*scheduler.Host, len(f.hosts))
	var nameless, unmatched []*scheduler.Host
	for i := range o.Hosts {
		e := &o.Hosts[i]
		if e.InstanceID == "" {
			nameless = append(nameless, e)
		} else if h := f.index.withID(e.InstanceID); h == nil || !pair(entries, h, e) {
			unmatched = append(unmatched, e)
		}
	}
	strangers := map[string]time.Time{}
	for _, e := range nameless {
		if h := f.guess(e, entries); h != nil {
			entries[h] = e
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
	f.markConfusions(o, entries, unmatched)
	return entries
}

// pair gives a host an entry. Of two with one ID, as after a change of name,
// it keeps the one that has more to lose.
func pair(entries map[*host]*scheduler.Host, h *host, e *scheduler.Host) bool {
	old := entries[h]
	if old == nil || (e.Busy() && !old.Busy()) || (!old.Busy() && old.Status == scheduler.Unavailable) {
		entries[h] = e
	}
	return entries[h] == e
}

// guess finds the host of an entry that has no instance ID.
func (f *Fleet) guess(e *scheduler.Host, taken map[*host]*scheduler.Host) *host {
	var holder *host
	for _, h := range f.index.labelled(e.Name) {
		if h.joined() && !h.Removed && h.Name == e.Name && taken[h] == nil && (holder == nil || holder.dead()) {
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
		return f.remains(e, taken)
	}
	if len(fits) != 1 || taken[fits[0]] != nil || (fits[0].joined() && fits[0].entry != nil) {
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
func (f *Fleet) remains(e *scheduler.Host, taken map[*host]*scheduler.Host) *host {
	for _, h := range f.index.labelled(e.Name) {
		if h.dead() && !h.Removed && taken[h] == nil && f.sameName(h.Name, e.Name) && (e.Address == "" || e.Address == h.Instance.Address) {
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
// entry has, and those that an unmatched busy entry could be.
func (f *Fleet) markConfusions(o *scheduler.Observation, entries map[*host]*scheduler.Host, unmatched []*scheduler.Host) {
	// A busy entry with no ID could be any host whose address is not yet known.
	anonymous := slices.ContainsFunc(unmatched, func(e *scheduler.Host) bool { return e.InstanceID == "" && e.Busy() })
	unlisted := 0
	for _, h := range f.hosts {
		h.displaced, h.doubted = false, false
		if entries[h] == nil && !h.Removed {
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
			h.displaced = h.displaced || (entries[h] == nil && f.sameName(h.Name, e.Name))
		}
	}
	for _, e := range unmatched {
		if e.Busy() && e.InstanceID == "" {
			for _, h := range f.fitting(e) {
				h.doubted = entries[h] == nil
			}
		}
	}
	// A holder that is dying may be hiding its successor, which has its address.
	for h, e := range entries {
		if (e.Busy() || e.Status == scheduler.OK) && e.InstanceID == "" && len(f.index.labelled(h.Instance.Address)) > 1 {
			for _, other := range f.fitting(e) {
				other.doubted = entries[other] == nil
			}
		}
	}
}
