package fleet

import (
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// These classes are of holds alone, and of no error.
const (
	ClassAdmin  providers.Class = "admin"  // an administrator's
	ClassOffers providers.Class = "offers" // the availability query's; it holds no launch
)

// longestHold caps a hold that grows each time.
const longestHold = 6 * time.Hour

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

	// A hold on the link says Since when it is down, how many hosts became
	// unreachable then, and when a trial host may next be launched.
	Since     time.Time `json:"since,omitzero"`
	Witnesses int       `json:"witnesses,omitempty"`
	TrialAt   time.Time `json:"trialAt,omitzero"`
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

// holdTable holds the holds, and the strikes that lead to them.
type holdTable struct {
	*agenda
	// delay is the request delay.
	delay   time.Duration
	all     map[string]*Hold
	strikes map[string]*Strikes
	// These have the keys that this step has written or deleted.
	editedHolds, editedStrikes map[string]bool
}

func newHoldTable(a *agenda, holds []Hold, strikes []Strikes) holdTable {
	t := holdTable{
		agenda: a, all: map[string]*Hold{}, strikes: map[string]*Strikes{},
		editedHolds: map[string]bool{}, editedStrikes: map[string]bool{},
	}
	for _, h := range holds {
		t.all[h.Key()] = &h
	}
	for _, s := range strikes {
		t.strikes[s.Key()] = &s
	}
	return t
}

func (t *holdTable) put(h Hold) {
	t.all[h.Key()] = &h
	t.editedHolds[h.Key()] = true
	t.replan = true
}

func (t *holdTable) release(match func(*Hold) bool) (released int) {
	for key, h := range t.all {
		if match(h) {
			delete(t.all, key)
			t.editedHolds[key] = true
			t.replan = true
			released++
		}
	}
	return released
}

func (t *holdTable) expire() {
	t.release(func(h *Hold) bool { return !h.Until.IsZero() && t.passed(h.Until) })
}

func (t *holdTable) wakeAtEnds() {
	for _, h := range t.all {
		t.wakeAt(h.Until)
	}
}

func (t *holdTable) list() (holds []Hold) {
	for _, h := range inOrder(t.all) {
		holds = append(holds, *h)
	}
	return holds
}

// onProvider finds the hold of a class that covers all of a provider, or gives nil.
func (t *holdTable) onProvider(provider string, class providers.Class) *Hold {
	if len(t.all) == 0 {
		return nil
	}
	return t.all[(&Hold{Provider: provider, Class: class}).Key()]
}

// signedOut reports whether a provider's snapshots have failed for their
// credentials since the last that worked. The hold is the only record of that.
func (t *holdTable) signedOut(provider string) bool {
	h := t.onProvider(provider, providers.Auth)
	return h != nil && h.Until.IsZero()
}

// cover reports whether any hold keeps a template from one of its pools.
func (t *holdTable) cover(template *templates.Template, pool templates.Pool) bool {
	for _, h := range t.all {
		if h.Covers(template, pool) {
			return true
		}
	}
	return false
}

// strike counts a failure of a template or, with nil, of its provider. The
// count may be changed until the step ends.
func (t *holdTable) strike(provider string, v *version) *Strikes {
	s := &Strikes{Provider: provider}
	if v != nil {
		s.TemplateID, s.Version = v.ID, v.id
	}
	if known := t.strikes[s.Key()]; known != nil {
		s = known
	}
	s.Failures++
	t.strikes[s.Key()] = s
	t.editedStrikes[s.Key()] = true
	return s
}

func (t *holdTable) clearStrikes(provider, templateID string) {
	key := (&Strikes{Provider: provider, TemplateID: templateID}).Key()
	if t.strikes[key] != nil {
		delete(t.strikes, key)
		t.editedStrikes[key] = true
	}
}

// lengthen gives the end of a hold that doubles each time. Launches that were
// under way together make one hold, not one each.
func (t *holdTable) lengthen(s *Strikes, asked time.Time) time.Time {
	if s.Holds == 0 || asked.After(s.HeldAt) {
		s.Holds++
		s.HeldAt = t.now
	}
	return s.HeldAt.Add(backoff(s.Holds, t.delay, max(t.delay, longestHold)))
}

func (t *holdTable) flush(c *Changes) {
	c.Put.Holds = flushEdited(c, HoldKind, t.editedHolds, t.all)
	c.Put.Strikes = flushEdited(c, StrikesKind, t.editedStrikes, t.strikes)
}

// flushEdited gives the edited records that still exist, and has the others dropped.
func flushEdited[T any](c *Changes, kind Kind, edited map[string]bool, records map[string]*T) (put []T) {
	for key := range inOrder(edited) {
		if record := records[key]; record != nil {
			put = append(put, *record)
		} else {
			c.Drop = append(c.Drop, Ref{kind, key})
		}
	}
	clear(edited)
	return put
}
