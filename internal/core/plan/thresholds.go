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

// queuesBelowThreshold finds the queues that meet none of their thresholds, and
// when each will. A job whose pending time is unknown counts as having waited long enough.
func queuesBelowThreshold(tab *tables, jobs *scheduler.Jobs, at time.Time) map[*queue]time.Time {
	if !tab.hasThresholds() {
		return nil
	}
	pending := map[*queue][]waiting{}
	for job := range jobs.All() {
		if q := tab.queue(job.Queue); q != nil && len(q.Thresholds) > 0 && job.Blocked == "" {
			pending[q] = append(pending[q], waiting{job.PendingSince, job.Count})
		}
	}
	below := map[*queue]time.Time{}
	for q, jobs := range pending {
		if !slices.ContainsFunc(q.Thresholds, func(t config.Threshold) bool { return met(t, jobs, at) }) {
			below[q] = whenMet(q.Thresholds, jobs)
		}
	}
	return below
}

// met reports whether enough jobs have waited long enough for a threshold.
func met(t config.Threshold, jobs []waiting, at time.Time) bool {
	latest := at.Add(-t.Wait)
	n := 0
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

// whenMet is when these jobs will first meet a threshold, or zero for never.
func whenMet(thresholds []config.Threshold, jobs []waiting) (at time.Time) {
	slices.SortFunc(jobs, func(a, b waiting) int { return a.since.Compare(b.since) })
	for _, t := range thresholds {
		n := 0
		for _, job := range jobs {
			n += job.count
			if n >= t.Jobs {
				at = fleet.Sooner(at, job.since.Add(t.Wait))
				break
			}
		}
	}
	return at
}
