package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/templates"
)

// Hosts that stop answering may show no more than a fault of their subnet or their
// pool. link.go spares their jobs, and this file has the next hosts bought elsewhere.

const becauseSilent = "stopped answering soon after it joined"

// blameSilence counts a host that has been unreachable for the dispatch time against its pool, even if it is kept.
func (f *Fleet) blameSilence(h *host) {
	if !h.Failed && h.unreachable() && f.cluster.reached(f.cluster.expiry(h.abnormalSince, f.dispatchTime(h))) {
		f.blameHost(h, faults.ClassUnreachable, becauseSilent)
	}
}

// holdSilentLocations holds those of a provider's cut-off hosts, so that the link's first
// trial is in another. It reports whether there is another.
func (f *Fleet) holdSilentLocations(c *cloud) bool {
	var silent []string
	for _, h := range f.hosts.all {
		if h.cloud == c && h.Link == CutOff && h.live() && !slices.Contains(silent, h.Instance.Pool.Location) {
			silent = append(silent, h.Instance.Pool.Location)
		}
	}
	hasOther := func(t *templates.Template) bool {
		return t.Provider == c.Name && t.Unusable == "" &&
			slices.ContainsFunc(t.Pools, func(p templates.Pool) bool { return p.Location != "" && !slices.Contains(silent, p.Location) })
	}
	if slices.Contains(silent, "") || !slices.ContainsFunc(f.cfg.Templates, hasOther) {
		return false
	}
	for _, location := range silent {
		hold := Hold{Provider: c.Name, Pool: templates.Pool{Location: location}, Class: faults.ClassUnreachable, Because: "its hosts cannot be reached"}
		f.holds.fail(hold, f.now, 2*f.holds.delay)
	}
	return true
}

// heldInPart reports whether a provider has such a location, and no host has joined there since.
func (f *Fleet) heldInPart(c *cloud) bool {
	for _, hold := range f.holds.matching(func(h *Hold) bool {
		return h.Provider == c.Name && h.TemplateID == "" && h.Class == faults.ClassUnreachable
	}) {
		joined := func(h *host) bool {
			return h.cloud == c && hold.Pool.Covers(h.Instance.Pool) && h.Membership.JoinedAt.After(hold.Since)
		}
		if !slices.ContainsFunc(f.hosts.all, joined) {
			return true
		}
	}
	return false
}
