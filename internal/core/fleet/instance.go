package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// newHost records an instance that a launch made or, with no launch, adopts one.
func (f *Fleet) newHost(c *cloud, in providers.Instance, l *launch) *host {
	h := &host{Host: &Host{Provider: c.Name, State: Booting, BootingAt: f.now, UpdatedAt: f.now}}
	f.edit(h)
	var v *version
	if l != nil {
		in.Ownership = l.ownership()
		v, h.LaunchedAt, h.Price, h.Gang, h.Request = l.template, l.CreatedAt, l.Price, l.OneZone, l.Request
	} else {
		v, h.LaunchedAt = f.templates.current[templateKey{c.Name, in.Ownership.Template}], cmp.Or(in.LaunchedAt, f.now)
		h.adopted = true
		f.cluster.soon = true
	}
	h.TemplateID, h.Account = in.Ownership.Template, cmp.Or(in.Ownership.Account, config.DefaultAccount)
	if v != nil && v.rank >= 0 {
		f.use(v)
		h.Version, h.Shape, h.Price = v.id, v.Shape, cmp.Or(h.Price, v.Price)
	}
	h.Instance = providers.Instance{ID: in.ID, Ownership: in.Ownership}
	f.addHost(h)
	f.update(h, in)
	c.changedAt, f.stale = f.now, true
	return h
}

// receive takes an instance from the answer to a launch call.
func (f *Fleet) receive(l *launch, in providers.Instance) {
	h := l.cloud.hosts[in.ID]
	if h == nil {
		f.follow(f.newHost(l.cloud, in, l), in)
		return
	}
	// A snapshot came first and has the newer state, but perhaps not the size.
	known := h.Instance
	known.Shape, known.Pool.Weight = cmp.Or(in.Shape, known.Shape), cmp.Or(in.Pool.Weight, known.Pool.Weight)
	f.update(h, known)
}

// listed takes an instance from a snapshot.
func (f *Fleet) listed(h *host, in providers.Instance) {
	h.listedIn, h.absences = h.cloud.read, 0
	h.cloud.proven = true
	if !h.Seen {
		f.edit(h).Seen = true
	}
	if h.State == Done {
		if ended(in.State) {
			return
		}
		f.revive(h, in)
	}
	f.update(h, in)
	f.follow(h, in)
}

// update copies what the cloud says into the record. A cloud forgets the name
// and address of an instance that is ending, and we do not.
func (f *Fleet) update(h *host, in providers.Instance) {
	old := h.Instance
	in.Fault, in.Ownership = nil, old.Ownership
	in.Ref, in.Zone = cmp.Or(in.Ref, old.Ref), cmp.Or(in.Zone, old.Zone)
	in.Name, in.Address = cmp.Or(in.Name, old.Name), cmp.Or(in.Address, old.Address)
	in.LaunchedAt, in.ReclaimAt = cmp.Or(old.LaunchedAt, in.LaunchedAt.UTC()), cmp.Or(old.ReclaimAt, in.ReclaimAt.UTC())
	in.Shape = cmp.Or(in.Shape, old.Shape)
	in.Pool = templates.Pool{
		Location: cmp.Or(in.Pool.Location, old.Pool.Location), Type: cmp.Or(in.Pool.Type, old.Pool.Type),
		Market: cmp.Or(in.Pool.Market, old.Pool.Market), Weight: cmp.Or(in.Pool.Weight, old.Pool.Weight),
	}
	if in == old {
		return
	}
	f.index.remove(h)
	f.edit(h)
	h.Instance, h.UpdatedAt = in, f.now
	if !h.joined() {
		h.Name = f.expectedName(h)
	}
	f.index.add(h)
	shape := templates.Shape{
		Slots: cmp.Or(in.Pool.Weight, in.Shape.Slots, h.Shape.Slots),
		MemMB: cmp.Or(in.Shape.MemMB, h.Shape.MemMB),
		GPUs:  cmp.Or(in.Shape.GPUs, h.Shape.GPUs),
	}
	if h.Price != nil && h.template != nil && h.template.Weighted && h.Shape.Slots > 0 && shape.Slots != h.Shape.Slots {
		h.Price = new(*h.Price * float64(shape.Slots) / float64(h.Shape.Slots))
	}
	if shape != h.Shape || in.Pool != old.Pool {
		h.Shape, f.stale = shape, true
	}
	h.cloud.changedAt = f.now
}

// follow moves a host on as its instance's state demands.
func (f *Fleet) follow(h *host, in providers.Instance) {
	switch {
	case in.State == providers.Gone:
		f.gone(h, in.Fault, "was ended, and not by us")
	case h.State == Returning && (in.State != providers.Stopped || !h.waitsForJobs()):
		if in.State == providers.Ending {
			f.markTerminated(h)
		} else if h.Terminated && h.cloud.read > h.terminatedIn {
			f.edit(h).Terminated = false // the cloud said yes and did nothing
		}
	case in.State == providers.Ending:
		f.lose(h, in.Fault, "is being ended, and not by us")
		f.markTerminated(h)
	case in.State == providers.Stopped:
		f.lose(h, in.Fault, "has stopped")
	case !h.Instance.ReclaimAt.IsZero():
		f.reclaim(h)
	case in.Ailing != "" && !f.spared(h) && (h.State == Allocated || (h.State == Draining && h.Cause.yields())):
		f.drain(h, Ailing, in.Ailing)
		f.reportHost(h, providers.Reclaimed, "HostAiling", "is draining: "+in.Ailing)
	}
}

// waitsForJobs says of a returning host that it joined late, and got work.
func (h *host) waitsForJobs() bool { return h.busy() && h.Cause != Lost && !h.Terminated }

func (f *Fleet) reclaim(h *host) {
	if h.Cause == Reclaimed {
		return
	}
	at := h.Instance.ReclaimAt
	reason := "will be taken back by the cloud at " + at.Format(time.RFC3339)
	f.drain(h, Reclaimed, reason)
	f.evict(h, at.Add(-f.cfg.Timing.RequeueBuffer))
	f.reportHost(h, providers.Reclaimed, "ReclaimNotice", reason)
}

// lose takes note that a host has stopped or ended without our asking. Its
// jobs are requeued, and its remains deleted.
func (f *Fleet) lose(h *host, fault *providers.Error, what string) {
	noticed := h.Cause == Reclaimed
	if fault != nil {
		what = fmt.Sprintf("%s (%s)", what, fault)
	}
	f.blame(h, Lost, what)
	f.rest(h)
	f.evict(h, f.now)
	f.lookAgain(h)
	f.setState(h, Returning)

	switch {
	case noticed:
	case fault != nil && !h.joined() && h.template != nil && refusal(fault.Class):
		// The launch has failed late, and for a reason that would stop the next.
		late := *fault
		late.InstanceID = ""
		f.refuse(h.template, []templates.Pool{h.Instance.Pool}, h.LaunchedAt, &late)
		return
	case fault != nil && h.joined():
		f.reportHost(h, providers.Reclaimed, cmp.Or(fault.Code, "HostLost"), what)
	case fault != nil:
		f.reportHost(h, fault.Class, fault.Code, what)
	default:
		f.reportHost(h, providers.Reclaimed, "HostLost", what)
	}
	if !h.joined() {
		f.convict(h, "their instances ended before they joined")
	}
}

func refusal(c providers.Class) bool {
	return c == providers.Capacity || c == providers.OverQuota || c == providers.BadTemplate || c == providers.Auth
}

// gone takes note that the cloud shows a host gone.
func (f *Fleet) gone(h *host, fault *providers.Error, what string) {
	if h.State != Returning {
		f.lose(h, fault, what)
	}
	if h.Instance.State != providers.Gone {
		f.edit(h)
		h.Instance.State, h.Instance.Status = providers.Gone, "deleted"
	}
	f.lookAgain(h)
	f.setState(h, Done)
	// Whatever the scheduler still shows under its name, if no live host has that,
	// must run again.
	namesakes := append(f.namesakes(h), h)
	for _, o := range namesakes {
		if o.Requeued && !slices.ContainsFunc(namesakes, (*host).live) {
			f.edit(o).Requeued = false
		}
	}
	f.book(h)
}

// revive takes back a done host that the cloud lists after all.
func (f *Fleet) revive(h *host, in providers.Instance) {
	f.edit(h)
	h.Terminated, h.Released = false, false
	if h.Cause != Lost || in.State == providers.Stopped {
		h.Removed = false
		f.setState(h, Returning)
		return
	}
	// We never chose to end it, and it may have jobs: start over, as if adopted.
	h.Cause, h.Reason, h.BootingAt = "", "", f.now
	h.JoinedAt, h.EvictAt = time.Time{}, time.Time{}
	h.Admitted, h.Requeued, h.Removed, h.closed, h.adopted = false, false, false, false, true
	f.lookAgain(h)
	f.setState(h, Booting)
}
