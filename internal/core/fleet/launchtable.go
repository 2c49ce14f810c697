package fleet

import (
	"slices"

	"github.com/ebroker-project/ebroker/providers"
)

// launchTable holds the launches.
type launchTable struct {
	*agenda
	// all are in order of creation.
	all     []*launch
	byToken map[string]*launch
	edited  []*launch
	// tokens counts those made in this run.
	tokens int
}

// newToken makes a UUID that no other launch has.
func (t *launchTable) newToken(id Identity) string {
	t.tokens++
	return id.token(t.tokens)
}

func (t *launchTable) add(l *launch) {
	t.all = append(t.all, l)
	t.byToken[l.Token] = l
}

// edit must go with any change to a launch's record, and returns that record.
func (t *launchTable) edit(l *launch) *Launch {
	t.replan = true
	if !l.edited {
		l.edited = true
		t.edited = append(t.edited, l)
	}
	return &l.Launch
}

func (t *launchTable) flush(c *Changes) {
	for _, l := range t.edited {
		l.edited = false
		c.Put.Launches = append(c.Put.Launches, l.Launch)
	}
	t.edited = nil
}

// forgetFinished drops the launches that are settled, unless they are on trial or
// their hosts may yet fail as a whole.
func (t *launchTable) forgetFinished(onTrial func(token string) bool) (dropped []Ref) {
	unproven := func(h *host) bool { return h.State == Booting || (h.Gang && !h.Worked && h.live()) }
	t.all = slices.DeleteFunc(t.all, func(l *launch) bool {
		if l.Phase != Settled || l.calling || slices.ContainsFunc(l.hosts, unproven) || onTrial(l.Token) {
			return false
		}
		for _, h := range l.hosts {
			h.launch = nil
		}
		delete(t.byToken, l.Token)
		dropped = append(dropped, Ref{LaunchKind, l.Token})
		return true
	})
	return dropped
}

// largestGang is the most hosts that a launch of a template has asked for at once.
func (t *launchTable) largestGang(v *version) (hosts int) {
	for _, l := range t.all {
		if l.template == v {
			hosts = max(hosts, l.asking().least)
		}
	}
	return hosts
}

// pending are a provider's launches that a snapshot is to ask about.
func (t *launchTable) pending(c *cloud) (list []providers.Launch) {
	for _, l := range t.all {
		if l.cloud == c && l.Phase == Pending {
			list = append(list, l.request())
		}
	}
	return list
}

// expected are the launches with hosts still to come.
func (t *launchTable) expected() (list []Expected) {
	for _, l := range t.all {
		if n := l.coming(); n > 0 {
			list = append(list, Expected{l.consumer(), l.Request, n, l.Price, l.CreatedAt, l.doubt || l.Abandoned})
		}
	}
	return list
}
