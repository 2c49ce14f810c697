package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// This file has the ways in which the world misleads the core.

// disguise is how hosts appear in the scheduler. The zero value is as they are.
type disguise struct {
	// domain replaces the cloud's in each name, and hides the address.
	domain string
	// id is given by every host, as from an image or a shared file. The queue must hide the true ones.
	id string
}

func (d disguise) name(m *machine) string {
	if d.domain == "" {
		return m.Name
	}
	label, _, _ := strings.Cut(m.Name, ".")
	return label + "." + d.domain
}

// lie makes of the true hosts the list that the scheduler gives.
func (w *world) lie(hosts []scheduler.Host) []scheduler.Host {
	hosts = slices.DeleteFunc(hosts, func(h scheduler.Host) bool { return w.lost(h.Name) })
	for i := range hosts {
		if w.disguise.id != "" {
			hosts[i].InstanceID = w.disguise.id
		}
		if w.disguise.domain != "" {
			hosts[i].Address = ""
		}
	}
	return hosts
}

// lost reports whether the scheduler has lost the running host of a name.
func (w *world) lost(name string) bool {
	return slices.ContainsFunc(w.machines(), func(m *machine) bool { return m.hidden && m.runs() && w.disguise.name(m) == name })
}

// hide has the scheduler lose a host, or find it again. Its jobs run on, and it gets no more.
func (w *world) hide(hidden bool, machines ...*machine) {
	for _, m := range machines {
		m.hidden = hidden && m.joined
		m.wasHidden = m.wasHidden || m.hidden
		w.hasLostHosts = w.hasLostHosts || m.hidden
		w.connect(m)
	}
}

// cut breaks or mends the connection to single hosts.
func (w *world) cut(cut bool, machines ...*machine) {
	for _, m := range machines {
		m.cut = cut
		w.connect(m)
	}
}

// cutLink breaks or mends the link to all of a cloud's hosts, those to come too.
func (c *cloud) cutLink(cut bool) {
	c.linkCut = cut
	for _, m := range c.live() {
		m.behindHeldLink = m.behindHeldLink && cut
		c.connect(m)
	}
}

func (w *world) connect(m *machine) {
	if !m.runs() || !m.joined {
		return
	}
	cut := m.cut || w.cloud(m.template.Provider).linkCut
	if cut && m.cutAt.IsZero() {
		m.cutAt = w.now
	}
	w.queue.SetReachable(w.now, m.ID, !cut && !m.hidden)
}

// suspend stops the daemon for a while, as SIGSTOP does. Calls that are under way
// go on, but for terminates that have not left yet, which the broker gives up.
func (w *world) suspend(d time.Duration, meanwhile func()) {
	from := w.now
	for i, c := range w.calls {
		if c.giveUp != nil && c.answer == nil {
			c.answer = c.giveUp
		} else if c.answer == nil {
			w.advance(i)
		}
	}
	w.pass(d)
	meanwhile()
	w.step(core.Suspended{From: from, To: w.now})
}

// reopen is an administrator's opening of a host.
func (w *world) reopen(m *machine) {
	if m.runs() && m.joined && !m.hidden {
		w.queue.Reopen(w.now, m.ID)
	}
}

// twinLaunches has a second daemon, with our owner ID, launch a host for a scheduler of its own.
func (c *cloud) twinLaunches() {
	t := *c.cfg.Templates[0]
	c.twins++
	m := c.add(providers.Launch{Template: &t, Ownership: providers.Ownership{
		Cluster: "one", Provider: c.name, Template: t.ID, Account: "default", Launch: fmt.Sprint("twin-", c.twins), Owner: c.id.Owner,
	}}, t.Pools[0])
	m.joinsAt, m.twins = time.Time{}, true
}

func (m *model) Lie(t *rapid.T) {
	c := m.clouds[rapid.IntRange(0, len(m.clouds)-1).Draw(t, "cloud")]
	lie := pick(t, "lie", "an empty list", "half a list", "a cut link", "another account", "a twin")
	m.trace("%s, at %s", lie, c.name)
	switch lie {
	case "an empty list":
		m.hide(true, m.machines()...)
	case "half a list":
		m.hide(true, m.machines()[len(m.machines())/2:]...)
	case "a cut link":
		c.cutLink(true)
	case "another account":
		c.account = pick(t, "account", "ours", "theirs")
	case "a twin":
		if c.name == m.cfg.Templates[0].Provider && !m.cfg.Templates[0].Weighted && c.account == m.storedAccount(c) {
			c.twinLaunches()
		}
	}
}

func (m *model) Suspend(t *rapid.T) {
	m.trace("the daemon is suspended")
	m.suspend(pick(t, "for", time.Second, time.Minute, 2*time.Hour), func() {
		for _, machine := range m.machines() {
			m.reopen(machine)
		}
	})
}

// storedAccount is the one that the daemon has been working in.
func (w *world) storedAccount(c *cloud) string {
	for _, e := range w.entries("provider") {
		if e.Key == c.name && strings.Contains(string(e.Value), "theirs") {
			return "theirs"
		}
	}
	return "ours"
}

// expireEntries is the scheduler's own time-out, for the entry of a dead machine
// that its lies have kept the daemon from knowing as ours.
func (w *world) expireEntries() {
	if !w.hasLostHosts && w.disguise == (disguise{}) {
		return
	}
	for _, e := range w.queue.Observe(w.now).Hosts {
		looked := slices.ContainsFunc(w.core.View().Hosts, func(h fleet.Seen) bool { return h.Name == e.Name && h.Membership.Stage != fleet.Removed })
		runs := slices.ContainsFunc(w.machines(), func(m *machine) bool { return m.runs() && m.joined && w.disguise.name(m) == e.Name })
		if !looked && !runs && e.Status == scheduler.Unavailable {
			target := []scheduler.Target{{Name: e.Name, InstanceID: e.InstanceID}}
			_ = errors.Join(w.queue.Act(w.now, scheduler.Requeue, target), w.queue.Act(w.now, scheduler.Remove, target)) // the verbs are known
		}
	}
}
