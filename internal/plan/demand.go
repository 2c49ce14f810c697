package plan

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/resreq"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// demand is an observation's jobs, grouped and matched with the templates.
type demand struct {
	observation *scheduler.Observation
	at          time.Time
	// needs cover the jobs that may borrow, most urgent first.
	needs    []need
	accounts []string
	// gates are those of the queues that wait for a threshold. Each has the
	// time when it will open if no job comes or goes, or zero for never.
	gates map[*queue]time.Time
}

// need is a run of jobs that are alike. Only neighbours are grouped, since
// order decides who gets what a limit leaves.
type need struct {
	// Job is the first of them.
	*scheduler.Job
	// from and to are their places in the observation.
	from, to int32
	account  int32
	// gated says that they may use room, and may not buy it yet.
	gated bool
	// copies counts them, with every element of an array.
	copies int
	// eligible are the templates that they may run on, size apart.
	eligible resreq.Set
}

func newDemand(m *menu, o *scheduler.Observation, at time.Time) *demand {
	d := &demand{observation: o, at: at}
	if o == nil {
		return d
	}
	d.gates = closedGates(m, o.Jobs, at)
	matcher := matcher{demand: d, menu: m, known: map[selection]resreq.Set{}, sets: map[string]resreq.Set{}, found: m.index.NewSet()}
	accounts := map[string]int32{}
	d.needs = make([]need, 0, runs(o.Jobs))
	for i := range o.Jobs {
		job := &o.Jobs[i]
		q := m.queue(job.Queue)
		if q == nil || job.Blocked != "" {
			continue
		}
		_, gated := d.gates[q]
		if n := len(d.needs) - 1; n >= 0 && d.needs[n].to == int32(i) && d.needs[n].gated == gated && sameShape(d.needs[n].Job, job) {
			d.needs[n].to++
			d.needs[n].copies += job.Count
			continue
		}
		name := cmp.Or(job.Account, q.Account, config.DefaultAccount)
		account, known := accounts[name]
		if !known {
			account = int32(len(d.accounts))
			accounts[name], d.accounts = account, append(d.accounts, name)
		}
		d.needs = append(d.needs, need{
			Job: job, from: int32(i), to: int32(i + 1), account: account, gated: gated,
			copies: job.Count, eligible: matcher.eligible(q, job.Select),
		})
	}
	return d
}

// selectFor is all that a job of a queue asks of a host's attributes.
func (d *demand) selectFor(q *queue, own string) string {
	switch {
	case q.selection == "" || d.observation.Resolved:
		return own
	case strings.TrimSpace(own) == "":
		return q.selection
	}
	return "(" + q.selection + ") && (" + own + ")"
}

// runs counts the runs of jobs that are alike.
func runs(jobs []scheduler.Job) (n int) {
	for i := range jobs {
		if i == 0 || !sameShape(&jobs[i-1], &jobs[i]) {
			n++
		}
	}
	return n
}

func sameShape(a, b *scheduler.Job) bool {
	return a.MemMB == b.MemMB && a.Slots == b.Slots && a.SlotsPerHost == b.SlotsPerHost && a.HostMemMB == b.HostMemMB &&
		a.GPUs == b.GPUs && a.Exclusive == b.Exclusive &&
		a.Select == b.Select && a.Same == b.Same && a.Queue == b.Queue && a.Account == b.Account
}

// spreads says that a copy may take any number of slots on each of its hosts.
func (n *need) spreads() bool { return n.SlotsPerHost == 0 && n.Slots > 1 }

// several says that a copy may need more than one host.
func (n *need) several() bool { return n.Slots > n.grain() }

// grain is the fewest slots that are of use on one host.
func (n *need) grain() int { return max(min(n.SlotsPerHost, n.Slots), 1) }

// space is what a copy takes of a host on which it has so many slots.
func (n *need) space(slots int) space {
	return space{slots: slots, mem: slots*n.MemMB + n.HostMemMB, gpus: n.GPUs}
}

// usable is how many slots one copy could use of some free space.
func (n *need) usable(free space) int {
	if free.gpus < n.GPUs || free.mem < n.HostMemMB {
		return 0
	}
	if n.MemMB > 0 {
		return min(free.slots, (free.mem-n.HostMemMB)/n.MemMB)
	}
	return free.slots
}

// matcher finds the templates that jobs may run on.
type matcher struct {
	demand *demand
	menu   *menu
	// known remembers the first few thousand selections. Where there are more,
	// they seldom repeat, but their answers still do: sets has each by content.
	known map[selection]resreq.Set
	sets  map[string]resreq.Set
	// found and key are scratch space.
	found resreq.Set
	key   []byte
}

type selection struct {
	queue *queue
	text  string
}

func (m *matcher) eligible(q *queue, text string) resreq.Set {
	const remembered = 4096
	if set, ok := m.known[selection{q, text}]; ok {
		return set
	}
	_ = m.menu.index.Select(m.demand.selectFor(q, text), m.found) // what cannot be read matches nothing; Why says so
	m.found.And(q.hosts)
	m.key = m.key[:0]
	for _, word := range m.found {
		m.key = binary.LittleEndian.AppendUint64(m.key, word)
	}
	set, ok := m.sets[string(m.key)]
	if !ok {
		if set = slices.Clone(m.found); len(m.sets) < 16*remembered {
			m.sets[string(m.key)] = set
		}
	}
	if len(m.known) < remembered {
		m.known[selection{q, text}] = set
	}
	return set
}

// closedGates finds the queues that meet none of their thresholds. A job that
// does not say since when it has pended has pended long enough.
func closedGates(m *menu, jobs []scheduler.Job, at time.Time) map[*queue]time.Time {
	if !slices.ContainsFunc(m.cfg.Queues, func(q config.Queue) bool { return len(q.Thresholds) > 0 }) &&
		(m.others == nil || len(m.others.Thresholds) == 0) {
		return nil
	}
	pending := map[*queue][]*scheduler.Job{}
	for i := range jobs {
		if q := m.queue(jobs[i].Queue); q != nil && len(q.Thresholds) > 0 && jobs[i].Blocked == "" {
			pending[q] = append(pending[q], &jobs[i])
		}
	}
	gates := map[*queue]time.Time{}
	for q, jobs := range pending {
		if !slices.ContainsFunc(q.Thresholds, func(t config.Threshold) bool { return met(t, jobs, at) }) {
			gates[q] = opening(q.Thresholds, jobs)
		}
	}
	return gates
}

func met(t config.Threshold, jobs []*scheduler.Job, at time.Time) bool {
	latest, n := at.Add(-t.Wait), 0
	for _, job := range jobs {
		if t.Wait == 0 || !job.PendingSince.After(latest) {
			if n += job.Count; n >= t.Jobs {
				return true
			}
		}
	}
	return false
}

// opening is when these jobs will first meet a threshold, or zero for never.
func opening(thresholds []config.Threshold, jobs []*scheduler.Job) (opens time.Time) {
	slices.SortFunc(jobs, func(a, b *scheduler.Job) int { return a.PendingSince.Compare(b.PendingSince) })
	for _, t := range thresholds {
		n := 0
		for _, job := range jobs {
			if n += job.Count; n >= t.Jobs {
				if at := job.PendingSince.Add(t.Wait); opens.IsZero() || at.Before(opens) {
					opens = at
				}
				break
			}
		}
	}
	return opens
}
