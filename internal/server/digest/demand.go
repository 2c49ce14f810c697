package digest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/broker"
	"github.com/ebroker-project/ebroker/internal/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

const (
	// keptReasons is how many of the commonest are given.
	keptReasons = 8
	// countedReasons bounds the memory where every job has a reason of its own.
	countedReasons = 1000
)

// Demand divides the pending jobs in three.
type Demand struct {
	// Placed have room on a host that is there, or on its way.
	Placed Jobs `json:"placed"`
	// Unplaced may borrow, and no host is to be had for them.
	Unplaced Jobs `json:"unplaced"`
	// Ineligible are in a queue that does not borrow, or wait for something other than a host.
	Ineligible Jobs `json:"ineligible"`
	// Reasons are those of the last two kinds, the unplaced first.
	Reasons []Reason `json:"reasons"`
}

// Jobs counts each element of an array.
type Jobs struct {
	Count int `json:"count"`
	Slots int `json:"slots"`
	// Since is when the oldest began to pend. It is zero where that is not known, and for the placed.
	Since time.Time `json:"since,omitzero"`
}

func (j *Jobs) add(job *scheduler.Job, count int) {
	j.Count, j.Slots, j.Since = j.Count+count, j.Slots+count*job.Slots, fleet.Sooner(j.Since, job.PendingSince)
}

// Reason is why some jobs have no host.
type Reason struct {
	Text string `json:"text"`
	Jobs
	// Example is the most urgent of them.
	Example    string `json:"example"`
	Ineligible bool   `json:"ineligible"`
}

func sumDemand(s broker.Sight) *Demand {
	d := &Demand{Reasons: []Reason{}}
	borrows := map[string]bool{}
	for _, q := range s.Config.Queues {
		borrows[q.Name] = len(q.Hosts) > 0
	}
	othersBorrow := s.Config.OtherQueues != nil && len(s.Config.OtherQueues.Hosts) > 0

	reasons := map[string]*Reason{}
	for u := range s.Plan.Unplaced() {
		may, listed := borrows[u.Job.Queue]
		if eligible := u.Job.Blocked == "" && (may || !listed && othersBorrow); eligible {
			d.Unplaced.add(u.Job, u.Count)
			note(reasons, u.Reason, false, u.Job, u.Count)
		} else {
			d.Ineligible.add(u.Job, u.Count)
			note(reasons, u.Reason, true, u.Job, u.Count)
		}
	}
	d.Placed = Jobs{Count: -d.Unplaced.Count - d.Ineligible.Count, Slots: -d.Unplaced.Slots - d.Ineligible.Slots}
	for i := range s.Observation.Jobs {
		job := &s.Observation.Jobs[i]
		d.Placed.Count, d.Placed.Slots = d.Placed.Count+job.Count, d.Placed.Slots+job.Count*job.Slots
	}

	for _, r := range slices.SortedFunc(maps.Values(reasons), compareReasons)[:min(len(reasons), keptReasons)] {
		d.Reasons = append(d.Reasons, *r)
	}
	return d
}

func note(reasons map[string]*Reason, text string, ineligible bool, job *scheduler.Job, count int) {
	r := reasons[text]
	if r == nil {
		if len(reasons) == countedReasons {
			return
		}
		r = &Reason{Text: text, Example: job.ID, Ineligible: ineligible}
		reasons[text] = r
	}
	r.add(job, count)
}

func compareReasons(a, b *Reason) int {
	switch {
	case a.Ineligible == b.Ineligible:
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Text, b.Text))
	case a.Ineligible:
		return 1
	}
	return -1
}
