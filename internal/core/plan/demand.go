package plan

import (
	"cmp"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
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
	*class
	MemMB, HostMemMB int
	// from and to are their places in the observation.
	from, to int32
	// copies counts them, with every element of an array.
	copies int
}

// class is what many needs share, even where no two jobs are alike.
type class struct {
	traits
	// eligible are the templates that they may run on, size apart.
	eligible resreq.Set
}

type traits struct {
	Queue, Same               string
	Slots, SlotsPerHost, GPUs int
	Exclusive                 bool
	// gated says that they may use room, and may not buy it yet.
	gated   bool
	account int32
}

func newDemand(m *menu, o *scheduler.Observation, at time.Time) *demand {
	d := &demand{observation: o, at: at}
	if o == nil {
		return d
	}
	jobs := &o.Jobs
	d.gates = closedGates(m, jobs, at)
	matcher := newMatcher(d, m)
	accounts := map[string]int32{}
	d.needs = make([]need, 0, runs(jobs))
	for i := range jobs.Len() {
		if n := len(d.needs) - 1; n >= 0 && d.needs[n].to == int32(i) && jobs.Alike(i-1, i) {
			d.needs[n].to++
			d.needs[n].copies += jobs.Count(i)
			continue
		}
		job := jobs.At(i)
		q := m.queue(job.Queue)
		if q == nil || job.Blocked != "" {
			continue
		}
		name := cmp.Or(job.Account, q.Account, config.DefaultAccount)
		account, known := accounts[name]
		if !known {
			account = int32(len(d.accounts))
			accounts[name], d.accounts = account, append(d.accounts, name)
		}
		_, gated := d.gates[q]
		t := traits{job.Queue, job.Same, job.Slots, job.SlotsPerHost, job.GPUs, job.Exclusive, gated, account}
		d.needs = append(d.needs, need{
			class: matcher.class(t, matcher.eligible(q, job.Select)),
			MemMB: job.MemMB, HostMemMB: job.HostMemMB, from: int32(i), to: int32(i + 1), copies: job.Count,
		})
	}
	return d
}

// selection is all that a need asks of a host's attributes.
func (d *demand) selection(q *queue, n *need) string {
	return d.selectFor(q, d.observation.Jobs.At(int(n.from)).Select)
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
func runs(jobs *scheduler.Jobs) (n int) {
	for i := range jobs.Len() {
		if i == 0 || !jobs.Alike(i-1, i) {
			n++
		}
	}
	return n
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
