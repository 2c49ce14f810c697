package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// strikesToHold is how many launches in a row may fail before a hold.
const strikesToHold = 3

// recordRefusal acts on a cloud's refusal to give hosts of a template from some
// pools, as the class of the error says, and reports it. asked is when the
// hosts were asked for.
func (f *Fleet) recordRefusal(v *version, pools []templates.Pool, asked time.Time, e *providers.Error) {
	h := Hold{Provider: v.Provider, Class: e.Class, Because: because(e), Until: f.now.Add(f.holds.delay)}
	scarce := e.Class == providers.Capacity || e.Class == providers.OverQuota
	scope := templates.Pool{Location: e.Pool.Location, Type: e.Pool.Type, Market: e.Pool.Market}
	switch {
	case e.Class == providers.Auth:
		h.Until = f.holds.lengthen(f.holds.strike(v.Provider, nil), asked)
		if f.holds.signedOut(v.Provider) {
			h.Until = time.Time{} // it still ends with the first snapshot that works
		}
		f.clouds.get(v.Provider).soon = true
	case scarce && scope != (templates.Pool{}) && slices.ContainsFunc(pools, scope.Covers):
		h.Pool = scope
	default:
		// Also a scope that covers nothing asked for, which would be asked for again.
		h.TemplateID, h.Version = v.ID, v.id
	}
	f.holds.put(h)
	f.errors.Report(v.Provider, v.ID, e, h.Until)
}

func because(e *providers.Error) string {
	if e.Code != "" {
		return e.Code
	}
	return string(e.Class) + " error"
}

// recordLaunchSuccess notes that a host's launch gave a host that is of use.
func (f *Fleet) recordLaunchSuccess(h *host) {
	if l := h.launch; l != nil && !l.Judged {
		f.launches.edit(l).Judged = true
		f.holds.clearStrikes(l.Provider, l.TemplateID)
	}
}

// recordLaunchFailure counts the cause of a host's return against its launch,
// unless another of the launch's hosts has been of use, or still may be.
func (f *Fleet) recordLaunchFailure(h *host, cause Cause) {
	l, why := h.launch, causes[cause].blames
	mayWork := func(other *host) bool {
		return other != h && !other.unprepared() && (other.State == Allocated || (other.State == Booting && !h.joined()))
	}
	if why == "" || l == nil || l.Judged || slices.ContainsFunc(l.hosts, mayWork) {
		return
	}
	f.launches.edit(l).Judged = true
	if !f.templates.isCurrent(l.template) || f.linkDown(l.cloud) {
		return // not the fault of the template as it now stands
	}
	s := f.holds.strike(l.Provider, l.template)
	if s.Failures < strikesToHold {
		return
	}
	if cause == Incomplete && l.CutShort != "" {
		why += ", for " + l.CutShort
	}
	hold := Hold{
		Provider: l.Provider, TemplateID: l.TemplateID, Version: l.Version, Class: providers.Timeout,
		Because: fmt.Sprintf("%d launches in a row failed: %s", s.Failures, why),
		Until:   f.holds.lengthen(s, l.CreatedAt),
	}
	f.holds.put(hold)
	f.errors.Report(l.Provider, l.TemplateID, &providers.Error{
		Class: providers.Timeout, Code: "LaunchesFail", Message: "the template is held, since " + hold.Because,
	}, hold.Until)
}
