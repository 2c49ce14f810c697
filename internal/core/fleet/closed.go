package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// closedStay is how long a host that someone else has closed is left to be
// looked at, where the site has set no idle time.
const closedStay = time.Hour

// leftClosed says that someone else has closed the host, and that this has been reported.
func (h *host) leftClosed() bool { return h.State == Allocated && !h.ClosedAt.IsZero() }

// seeClosedByAnother reports a host that someone else has closed. One that joins
// closed, with no reason given, has the dispatch time to open by itself.
func (f *Fleet) seeClosedByAnother(h *host, before *scheduler.Host) {
	if h.Closure != ClosedByAnother && !h.ClosedAt.IsZero() && h.reachable() {
		h.edit().ClosedAt = time.Time{}
	}
	if h.Closure != ClosedByAnother || h.State != Allocated {
		return
	}
	if h.ClosedAt.IsZero() {
		wasOpen := h.Worked || (before != nil && before.Status == scheduler.OK)
		if !wasOpen && h.entry.Reason == "" && !f.cluster.reached(f.cluster.expiry(h.Membership.JoinedAt, f.dispatchTime(h))) {
			return
		}
		h.edit().ClosedAt = f.now
		f.reportHost(h, faults.ClassUnfit, "HostClosed", h.closedText()+". "+f.closedFate(h))
	}
	if !h.busy() {
		f.blameHost(h, faults.ClassUnfit, h.closedText())
	}
}

func (h *host) closedText() string {
	for _, words := range []string{h.entry.Reason, h.entry.Detail} {
		if words != "" {
			return fmt.Sprintf("was closed, and not by us (%s)", words)
		}
	}
	return "was closed, and not by us"
}

func (f *Fleet) closedFate(h *host) string {
	const keep = "; `ebadmin rc keep` spares it"
	stay := f.closedStay(h)
	switch {
	case stay == 0:
		return "It stays until it is opened or returned, as its idle time is never"
	case h.busy():
		return fmt.Sprintf("Unless it is opened, it goes %s after its last job ends", stay) + keep
	}
	return "Unless it is opened, it goes by " + f.now.Add(stay).UTC().Format(time.RFC3339) + keep
}

func (f *Fleet) closedStay(h *host) time.Duration {
	if v := f.templates.current(h.Provider, h.TemplateID); f.cfg.Timing.IdleSet || (v != nil && v.Idling.Time != nil) {
		return f.idleTime(h)
	}
	return closedStay
}

// reviewClosed returns an empty host that has been left closed for long enough.
func (f *Fleet) reviewClosed(h *host) {
	if job := h.roomNumber.claim(f.claims).InTheWayOf; job != "" {
		f.drain(h, LeftClosed, fmt.Sprintf("%s, and its share of a limit keeps job %s from a host", h.closedText(), job))
		return
	}
	deadline := f.cluster.expiry(later(h.ClosedAt, h.IdleSince), f.closedStay(h))
	f.remindAt(deadline)
	if f.cluster.reached(deadline) {
		f.drain(h, LeftClosed, h.closedText())
	}
}

// keepOneClosed returns all but one of the hosts of a launch that were all closed.
func (f *Fleet) keepOneClosed(hosts []*host) {
	for i, h := range hosts {
		if i > 0 && h.entry != nil && !h.busy() && !f.spared(h) {
			f.drain(h, LeftClosed, fmt.Sprintf("%s, like all of its launch; %s is kept to be looked at", h.closedText(), hosts[0].label()))
		}
	}
}
