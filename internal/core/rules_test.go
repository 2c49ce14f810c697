package core_test

import (
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
)

// This file holds what happens in the world against the rules in docs/faults.md.

// sighting is a machine as the last observation that had it showed it.
type sighting struct{ listed, busy, shut bool }

// noteSightings follows the answer to an observation.
func (w *world) noteSightings(o *observer) {
	w.listsOurs = len(o.joined) > 0
	for _, m := range o.joined {
		if i := slices.IndexFunc(o.hosts, func(h scheduler.Host) bool { return h.Name == w.disguise.name(m) }); i >= 0 {
			m.seen = sighting{true, o.hosts[i].Busy(), o.hosts[i].Status != scheduler.OK}
		}
	}
}

// silenceAllows reports whether the rules allow a machine to be ended now, even
// if it has a job of which the daemon could not know.
func (w *world) silenceAllows(m *machine) bool {
	if !m.seen.listed {
		return true // no one can close a host that is not in the cluster yet
	}
	return m.wasHidden && !m.seen.busy && (m.seen.shut || w.listsOurs)
}

// hardLimitAllows reports whether two witnesses say that a machine is lost.
func (w *world) hardLimitAllows(m *machine) bool {
	timing := w.cfg.Timing
	return !m.cutAt.IsZero() && w.now.Sub(m.cutAt) >= timing.AbnormalHard && (m.wasImpaired || (timing.AbnormalHardSet && !m.behindHeldLink))
}

// checkJob lets a job end early only for the cloud, --force, or the rules above.
func (w *world) checkJob(e queue.Event) {
	w.noteWork(e)
	if e.Kind != queue.Lost && e.Kind != queue.Requeued {
		return
	}
	w.trace("job %s is %s on %v", e.Job.ID, e.Kind, e.Hosts)
	for _, id := range e.Hosts {
		m := w.machine(id)
		if m == nil || m.fair || slices.Contains(w.newcomers, m) || w.hardLimitAllows(m) {
			return // one that the cloud has forgotten was checked when it ended
		}
	}
	w.t.Fatalf("job %s was %s on %v, and no rule allows that", e.Job.ID, e.Kind, e.Hosts)
}

// checkChanges takes what a step has committed.
func (w *world) checkChanges(c fleet.Changes) {
	for _, e := range c.Put.Errors {
		if e.Class == faults.ClassInternal || (e.Code == "RecordSetAside" && !w.damaged) || (e.Code == "TwinDaemon" && w.twins == 0) {
			w.t.Fatalf("the core has broken its own rules: %s", e.Message)
		}
		if m := w.machine(e.InstanceID); m != nil && strings.HasSuffix(e.Message, "ebadmin rc return --force "+m.ID) {
			m.reportedKept = true
		}
	}
	for _, h := range c.Put.Hosts {
		m := w.machine(h.Instance.ID)
		if m == nil {
			continue
		}
		if h.State == fleet.Done && m.runs() && m.account != w.cloud(h.Provider).account {
			w.t.Fatalf("%s was forgotten on the word of another account", m.ID)
		}
		m.behindHeldLink = m.behindHeldLink || (h.Link == fleet.CutOff && m.seen.busy && w.cloud(h.Provider).linkCut && w.allCutOff(h.Provider))
	}
	if c.Put.Control != nil {
		w.twinKnown = c.Put.Control.Twin != ""
	}
	for _, l := range c.Put.Launches {
		if w.twinKnown && l.CreatedAt.Equal(w.now) && l.Phase == fleet.Asked && w.cloud(l.Provider).accepted[l.Token] == nil && !w.asked[l.Token] {
			w.t.Fatalf("a launch was made though a twin is known")
		}
		w.asked[l.Token] = true
	}
}

// allCutOff reports whether the daemon has seen that none of a provider's hosts can be reached.
func (w *world) allCutOff(provider string) bool {
	return !slices.ContainsFunc(w.cloud(provider).live(), func(m *machine) bool { return m.joined && (!m.seen.shut || m.hidden) })
}
