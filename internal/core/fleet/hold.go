package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	// strikesToHold is how many launches in a row may fail before a hold.
	strikesToHold = 3
	// longestHold caps a hold that grows each time.
	longestHold = 6 * time.Hour
)

// Hold keeps launches from a provider, a template or a pool.
type Hold struct {
	Provider string `json:"provider"`
	// TemplateID and Version are empty where every template is held.
	TemplateID string `json:"templateId,omitempty"`
	Version    string `json:"version,omitempty"`
	// Pool is the scope, where only some pools are held.
	Pool templates.Pool `json:"pool,omitzero"`

	Class providers.Class `json:"class"`
	// Because is the cloud's code, or a few words.
	Because string `json:"because"`
	// Until is zero for a hold that no timer ends.
	Until time.Time `json:"until,omitzero"`
}

// Key is unique among holds.
func (h *Hold) Key() string {
	return strings.Join([]string{h.Provider, h.TemplateID, h.Pool.Location, h.Pool.Type, string(h.Pool.Market), string(h.Class)}, "\x1f")
}

// Covers reports whether the hold keeps a template from one of its pools.
func (h *Hold) Covers(t *templates.Template, pool templates.Pool) bool {
	return h.Class != ClassOffers && h.Provider == t.Provider &&
		(h.TemplateID == "" || h.TemplateID == t.ID) && h.Pool.Covers(pool)
}

// Strikes counts the failures in a row of a template's launches or, with no
// TemplateID, of a provider's permission to launch.
type Strikes struct {
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId,omitempty"`
	Version    string `json:"version,omitempty"`
	Failures   int    `json:"failures"`
	// Holds is how many the failures have led to, and HeldAt the last one's start.
	Holds  int       `json:"holds,omitempty"`
	HeldAt time.Time `json:"heldAt,omitzero"`
}

// Key is unique among counts of strikes.
func (s *Strikes) Key() string { return s.Provider + "\x1f" + s.TemplateID }

// delay is the request delay. It is never so short that a refusal is retried
// in a tight loop.
func (f *Fleet) delay() time.Duration { return max(f.cfg.Timing.RequestDelay, 100*time.Millisecond) }

func (f *Fleet) hold(h Hold) {
	f.holds[h.Key()] = &h
	note(&f.journal.holds, h.Key(), &h)
	f.stale = true
}

func (f *Fleet) release(match func(*Hold) bool) (released int) {
	for key, h := range f.holds {
		if match(h) {
			delete(f.holds, key)
			note(&f.journal.holds, key, nil)
			f.stale = true
			released++
		}
	}
	return released
}

func (f *Fleet) expireHolds() {
	f.release(func(h *Hold) bool { return !h.Until.IsZero() && !f.now.Before(h.Until) })
}

// holdOn finds a provider's hold of a class that covers all of it.
func (f *Fleet) holdOn(c *cloud, class providers.Class) *Hold {
	return f.holds[(&Hold{Provider: c.Name, Class: class}).Key()]
}

// signedOut reports whether snapshots have failed for their credentials since
// the last that worked. The hold that this leads to is the only record of it.
func (f *Fleet) signedOut(c *cloud) bool {
	h := f.holdOn(c, providers.Auth)
	return h != nil && h.Until.IsZero()
}

// held reports whether a hold covers the pool that a launch would try first.
func (f *Fleet) held(l *launch) bool {
	for _, h := range f.holds {
		if h.Covers(l.template.Template, l.Pools[0]) {
			return true
		}
	}
	return false
}

// refuse acts on a cloud's refusal to give hosts of a template from some
// pools, as the class of the error says, and reports it. asked is when the
// hosts were asked for.
func (f *Fleet) refuse(v *version, pools []templates.Pool, asked time.Time, e *providers.Error) {
	h := Hold{Provider: v.Provider, Class: e.Class, Because: because(e), Until: f.now.Add(f.delay())}
	scarce := e.Class == providers.Capacity || e.Class == providers.OverQuota
	scope := templates.Pool{Location: e.Pool.Location, Type: e.Pool.Type, Market: e.Pool.Market}
	switch {
	case e.Class == providers.Auth:
		s := f.strikesOf(v.Provider, nil)
		s.Failures++
		h.Until = f.lengthen(s, asked)
		f.cloud(v.Provider).soon = true
		if f.signedOut(f.cloud(v.Provider)) {
			h.Until = time.Time{} // a snapshot that works still ends it
		}
	case scarce && scope != (templates.Pool{}) && slices.ContainsFunc(pools, scope.Covers):
		h.Pool = scope
	default:
		// Also a scope that covers nothing asked for, which would be asked for again.
		h.TemplateID, h.Version = v.ID, v.id
	}
	f.hold(h)
	f.report(v.Provider, v.ID, e, h.Until)
}

func because(e *providers.Error) string {
	if e.Code != "" {
		return e.Code
	}
	return string(e.Class) + " error"
}

// strikesOf gives the count of a template, or with nil of its provider, for changing.
func (f *Fleet) strikesOf(provider string, v *version) *Strikes {
	s := &Strikes{Provider: provider}
	if v != nil {
		s.TemplateID, s.Version = v.ID, v.id
	}
	if known := f.strikes[s.Key()]; known != nil {
		s = known
	}
	f.strikes[s.Key()] = s
	note(&f.journal.strikes, s.Key(), s)
	return s
}

func (f *Fleet) clearStrikes(provider, templateID string) {
	key := (&Strikes{Provider: provider, TemplateID: templateID}).Key()
	if f.strikes[key] != nil {
		delete(f.strikes, key)
		note(&f.journal.strikes, key, nil)
	}
}

// lengthen gives the end of a hold that doubles each time. Launches that were
// under way together make one hold, not one each.
func (f *Fleet) lengthen(s *Strikes, asked time.Time) time.Time {
	if s.Holds == 0 || asked.After(s.HeldAt) {
		s.Holds++
		s.HeldAt = f.now
	}
	return s.HeldAt.Add(backoff(s.Holds, f.delay(), max(f.delay(), longestHold)))
}

// acquit records that a host's launch gave a host that is of use.
func (f *Fleet) acquit(h *host) {
	if l := h.launch; l != nil && !l.Judged {
		l.Judged = true
		f.touchLaunch(l)
		f.clearStrikes(l.Provider, l.TemplateID)
	}
}

// convict records that a host's launch has failed, unless another of its hosts
// has spoken for it or still may.
func (f *Fleet) convict(h *host, why string) {
	l := h.launch
	if l == nil || l.Judged || slices.ContainsFunc(l.hosts, func(o *host) bool {
		return o != h && !o.unprepared() && (o.State == Allocated || (o.State == Booting && !h.joined()))
	}) {
		return
	}
	l.Judged = true
	f.touchLaunch(l)
	if !f.templates.isCurrent(l.template) || f.holdOn(l.cloud, ClassLink) != nil {
		return // not the fault of the template as it now stands
	}
	s := f.strikesOf(l.Provider, l.template)
	s.Failures++
	if s.Failures < strikesToHold {
		return
	}
	hold := Hold{
		Provider: l.Provider, TemplateID: l.TemplateID, Version: l.Version, Class: providers.Timeout,
		Because: fmt.Sprintf("%d launches in a row failed: %s", s.Failures, why),
		Until:   f.lengthen(s, l.CreatedAt),
	}
	f.hold(hold)
	f.report(l.Provider, l.TemplateID, &providers.Error{
		Class: providers.Timeout, Code: "LaunchesFail", Message: "the template is held, since " + hold.Because,
	}, hold.Until)
}

// pardon lifts what a new configuration may have cured. A reload asks for
// another try; a restart lifts only what concerns a changed template or provider.
func (f *Fleet) pardon(reload bool, changed map[string]bool) {
	outdated := func(provider, templateID, versionID string) bool {
		if templateID == "" {
			return reload || changed[provider]
		}
		v := f.templates.current[templateKey{provider, templateID}]
		return v == nil || v.id != versionID
	}
	f.release(func(h *Hold) bool {
		c := f.knownCloud(h.Provider)
		if c == nil || (h.TemplateID != "" && f.templates.current[templateKey{h.Provider, h.TemplateID}] == nil) {
			return true // what it held is gone
		}
		switch h.Class {
		case ClassAdmin, ClassLink:
			return false
		case providers.Auth, ClassOffers:
			return outdated(h.Provider, "", "")
		case providers.BadTemplate:
			return reload || changed[h.Provider] || outdated(h.Provider, h.TemplateID, h.Version)
		default:
			return h.TemplateID != "" && outdated(h.Provider, h.TemplateID, h.Version)
		}
	})
	for _, s := range inOrder(f.strikes) {
		if outdated(s.Provider, s.TemplateID, s.Version) {
			f.clearStrikes(s.Provider, s.TemplateID)
		}
	}
}
