package plan

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// waiting is a job, as a threshold counts it.
type waiting struct {
	since time.Time
	count int
}

// closedGates finds the queues that meet none of their thresholds. A job that
// does not say since when it has pended has pended long enough.
func closedGates(m *menu, jobs *scheduler.Jobs, at time.Time) map[*queue]time.Time {
	if !slices.ContainsFunc(m.cfg.Queues, func(q config.Queue) bool { return len(q.Thresholds) > 0 }) &&
		(m.others == nil || len(m.others.Thresholds) == 0) {
		return nil
	}
	pending := map[*queue][]waiting{}
	for job := range jobs.All() {
		if q := m.queue(job.Queue); q != nil && len(q.Thresholds) > 0 && job.Blocked == "" {
			pending[q] = append(pending[q], waiting{job.PendingSince, job.Count})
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

func met(t config.Threshold, jobs []waiting, at time.Time) bool {
	latest, n := at.Add(-t.Wait), 0
	for _, job := range jobs {
		if t.Wait == 0 || !job.since.After(latest) {
			n += job.count
			if n >= t.Jobs {
				return true
			}
		}
	}
	return false
}

// opening is when these jobs will first meet a threshold, or zero for never.
func opening(thresholds []config.Threshold, jobs []waiting) (opens time.Time) {
	slices.SortFunc(jobs, func(a, b waiting) int { return a.since.Compare(b.since) })
	for _, t := range thresholds {
		n := 0
		for _, job := range jobs {
			n += job.count
			if n >= t.Jobs {
				opens = fleet.Sooner(opens, job.since.Add(t.Wait))
				break
			}
		}
	}
	return opens
}
