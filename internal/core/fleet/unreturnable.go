package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// What cannot be returned is not bought. A denied terminate holds its provider,
// and two refusals of any kind hold their template. The terminates are repeated,
// and the first that is accepted lifts the hold. One instance alone may have a
// lock of its own, so the hold then ends in a trial: a host is bought and
// returned at once.

// terminateAnswer has no refusal where the cloud has accepted.
type terminateAnswer struct {
	host    *host
	refusal *providers.Error
}

// recordTerminates takes what a cloud has answered for some hosts. Only a host's first refusal is news.
func (f *Fleet) recordTerminates(c *cloud, answers []terminateAnswer) {
	accepted := map[string]bool{}
	refused := map[string]*providers.Error{}
	for _, a := range answers {
		switch h, e := a.host, a.refusal; {
		case e == nil:
			accepted[""], accepted[h.TemplateID] = true, true
		case !h.Refused && (e.Class == providers.Auth || e.Class == providers.BadTemplate):
			h.edit().Refused = true
			refused[h.TemplateID] = e
			if e.Class == providers.Auth {
				refused[""] = e
			}
		}
	}
	f.holds.release(func(h *Hold) bool {
		return h.Class == faults.ClassReturn && h.Provider == c.Name && accepted[h.TemplateID]
	})
	for templateID, e := range inOrder(refused) {
		if !accepted[templateID] {
			f.holdUnreturnable(Hold{Provider: c.Name, TemplateID: templateID, Class: faults.ClassReturn, Because: "instances cannot be terminated: " + because(e)})
		}
	}
}

func (f *Fleet) holdUnreturnable(hold Hold) {
	stuck := 0
	for _, h := range f.hosts.active {
		if h.Refused && hold.awaits(h) {
			stuck++
		}
	}
	hold.Since = f.now
	if stuck < 2 {
		if hold.TemplateID != "" {
			return
		}
		hold.Until = f.now.Add(f.holds.delay)
	}
	isNew := f.holds.all[hold.Key()] == nil
	f.holds.put(hold)
	if isNew && (hold.TemplateID == "" || f.holds.onProvider(hold.Provider, faults.ClassReturn) == nil) {
		f.reportHold(&hold, "CannotTerminate")
	}
}

// awaits reports whether the terminate of a host would lift the hold.
func (hold *Hold) awaits(h *host) bool {
	return h.State == Returning && !h.terminated() && hold.covers(h.Provider, h.TemplateID, templates.Pool{})
}

// followUnreturnable returns the trial hosts of these holds. It makes one due
// that has no terminate left to wait for, as when instances are ended by hand.
func (f *Fleet) followUnreturnable() {
	for _, hold := range f.holds.matching(func(h *Hold) bool { return h.Class == faults.ClassReturn }) {
		if hold.Until.IsZero() && !slices.ContainsFunc(f.hosts.active, hold.awaits) {
			f.holds.edit(hold).Until = f.now
		}
		if f.id.Unscheduled && hold.Stage(f.now) == Due {
			f.holds.drop(hold.Key()) // the plug-in may return no host unasked, so it has no trial
		}
		if l := f.launches.byToken[hold.Trial]; l != nil {
			for _, h := range l.hosts {
				f.drain(h, Unneeded, "was bought to see whether instances can be terminated")
			}
		}
	}
}
