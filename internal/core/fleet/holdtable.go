package fleet

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	// longestHold caps a hold that grows each time.
	longestHold = 6 * time.Hour
	// holdMemory is how long a failure is remembered once its hold has ended.
	holdMemory = 24 * time.Hour
)

// holdTable holds the holds.
type holdTable struct {
	*agenda
	// delay is the request delay.
	delay time.Duration
	all   map[string]*Hold
	// edited has the keys that this step has written or deleted.
	edited map[string]bool
	// expiredAt is when the table last looked for holds that have ended.
	expiredAt time.Time
}

func newHoldTable(a *agenda, holds []Hold) holdTable {
	t := holdTable{agenda: a, all: map[string]*Hold{}, edited: map[string]bool{}}
	for _, h := range holds {
		t.all[h.Key()] = &h
	}
	return t
}

func (t *holdTable) put(h Hold) *Hold {
	t.all[h.Key()] = &h
	return t.edit(&h)
}

// edit must go with any change to a hold, and returns it.
func (t *holdTable) edit(h *Hold) *Hold {
	t.edited[h.Key()] = true
	t.replan = true
	return h
}

// fail records a failure of hosts that were asked for at a time. The hold lasts
// for first, and twice as long each time. Launches that were under way together
// count once.
func (t *holdTable) fail(h Hold, asked time.Time, first time.Duration) *Hold {
	h.Since, h.Failures = t.now, 1
	switch old := t.all[h.Key()]; {
	case old == nil:
	case old.Suspect:
		h.Suspect = false
	case old.Stage(t.now) == InForce || (!asked.After(old.Since) && old.Until.After(old.Since)):
		return old
	default:
		h.Suspect, h.Failures = false, old.Failures+1
	}
	h.Until = t.now.Add(holdLength(h.Failures, first))
	return t.put(h)
}

// makeDue ends the wait of the holds that match, so that one host is tried.
func (t *holdTable) makeDue(match func(*Hold) bool) {
	for _, h := range t.all {
		if h.Stage(t.now) == InForce && match(h) {
			t.edit(h).Until = t.now
		}
	}
}

func (t *holdTable) release(match func(*Hold) bool) (released int) {
	for key, h := range t.all {
		if match(h) {
			t.drop(key)
			released++
		}
	}
	return released
}

func (t *holdTable) drop(key string) {
	delete(t.all, key)
	t.edited[key] = true
	t.replan = true
}

// expire has a plan made when a hold's time is up, and drops those that need not be remembered.
func (t *holdTable) expire() {
	for key, h := range t.all {
		if h.Until.IsZero() || !t.passed(h.Until) {
			continue
		}
		t.replan = t.replan || h.Until.After(t.expiredAt)
		forgotten := h.Trial == "" && t.passed(h.Until.Add(holdMemory))
		if h.Class != faults.ClassLink && (h.rule() == holdRule{} || forgotten) {
			t.drop(key)
		}
	}
	t.expiredAt = t.now
}

func (t *holdTable) wakeAtEnds() {
	for _, h := range t.all {
		t.wakeAt(h.Until)
	}
}

// matching lists some holds, in an order that does not depend on chance.
func (t *holdTable) matching(match func(*Hold) bool) (holds []*Hold) {
	var keys []string
	for key, h := range t.all {
		if match(h) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		holds = append(holds, t.all[key])
	}
	return holds
}

// list copies the holds that have some effect.
func (t *holdTable) list() (holds []Hold) {
	for _, h := range t.matching(func(h *Hold) bool { return h.Stage(t.now) != Lapsed }) {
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

// inForceOn lists the holds that keep some launches of a template from one of its pools.
func (t *holdTable) inForceOn(template *templates.Template, pool templates.Pool) []*Hold {
	return t.matching(func(h *Hold) bool { return h.Stage(t.now) == InForce && h.Covers(template, pool) })
}

func (t *holdTable) flush(c *Changes) {
	for key := range inOrder(t.edited) {
		if h := t.all[key]; h != nil {
			c.Put.Holds = append(c.Put.Holds, *h)
		} else {
			c.Drop = append(c.Drop, Ref{HoldKind, key})
		}
	}
	clear(t.edited)
}

// holdLength grows with each failure up to longestHold, and is never less than the first.
func holdLength(failures int, first time.Duration) time.Duration {
	return backoff(failures, first, max(first, longestHold))
}
