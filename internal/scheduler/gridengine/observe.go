package gridengine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
)

// maxDetails is how many jobs qstat -j is asked about. It prints all that is
// known of each, their environment included.
const maxDetails = 1000

// maxExamples is how many kinds of job are given a pending reason, besides arrays.
const maxExamples = 100

// backlog is the pending jobs, with what is needed to apply limits to them.
type backlog struct {
	jobs scheduler.Jobs
	// needs is parallel to jobs, and nil for one that is blocked.
	needs   []*need
	running running
	// arrays and singles are the first few jobs of each kind that are not blocked.
	arrays, singles []string
	isArray         map[string]bool
}

// Observe takes ten commands at most, whatever the number of jobs and hosts.
func (c *cluster) Observe(ctx context.Context) (*scheduler.Observation, error) {
	l, hosts, err := c.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	placeholder := hosts.withID(placeholderID)
	o := &scheduler.Observation{Hosts: make([]scheduler.Host, 0, len(hosts.hosts))}
	explanations := c.readExplanations(ctx, hosts.hosts)
	for _, h := range hosts.hosts {
		if h != placeholder {
			seen := l.observed(h)
			seen.Reason = h.reason(seen.Status, explanations)
			o.Hosts = append(o.Hosts, seen)
		}
	}
	b, err := c.readBacklog(ctx, l, placeholder)
	if err == nil && len(b.arrays)+len(b.singles) > 0 {
		b.running.countEndedTasks(hosts.hosts)
		err = c.limit(ctx, l, b)
	}
	if err != nil {
		return nil, err
	}
	o.Jobs = b.jobs
	return o, nil
}

func (c *cluster) readLayout(ctx context.Context) (*layout, *hostList, error) {
	s, err := c.readSettings(ctx)
	if err != nil {
		return nil, nil, err
	}
	hosts, err := c.readHosts(ctx)
	if err != nil {
		return nil, nil, err
	}
	return newLayout(c.cfg, s, hosts.global), hosts, nil
}

func (c *cluster) readBacklog(ctx context.Context, l *layout, placeholder *host) (*backlog, error) {
	b := &backlog{running: running{map[string]int{}, map[string]int{}, map[string]int{}}, isArray: map[string]bool{}}
	known := map[string]*need{}
	var key []byte
	// -ext shows a job's project, and hides its time unless -urg is given too.
	return b, c.readJobs(ctx, func(j *entry) {
		if !j.pending {
			b.running.add(j)
			return
		}
		key = j.appendKey(key[:0])
		n := known[string(key)]
		if n == nil {
			n = l.need(&j.request, placeholder)
			known[string(key)] = n
		}
		b.add(j, n)
	}, "-s", "prs", "-r", "-ext", "-urg")
}

func (b *backlog) add(j *entry, n *need) {
	job := n.job
	job.ID, job.PendingSince = j.id(), j.submitted
	var err error
	if job.Count, err = j.count(); err != nil {
		job.Blocked = unreadable(err)
	} else if obstacle := j.obstacle(); obstacle != "" {
		job.Blocked = obstacle
	}
	switch {
	case job.Blocked != "":
		n = nil
	case j.tasks != "":
		if !b.isArray[j.number] && len(b.arrays) < maxDetails {
			b.arrays = append(b.arrays, j.number)
		}
		b.isArray[j.number] = true
	case len(b.singles) < maxDetails:
		b.singles = append(b.singles, j.number)
	}
	b.jobs.Add(job)
	b.needs = append(b.needs, n)
}

// chooseExamples gives the first job of each need that is no array and may start now.
func (b *backlog) chooseExamples(future map[string]bool) (numbers []string) {
	for i, n := range b.needs {
		if n == nil || n.example != "" {
			continue
		}
		if number, _, _ := strings.Cut(b.jobs.ID(i), "."); !future[number] && !b.isArray[number] {
			n.example, numbers = number, append(numbers, number)
		}
		if len(numbers) == maxExamples {
			break
		}
	}
	return numbers
}

// limit blocks, or cuts down, the jobs that something other than hosts holds back.
func (c *cluster) limit(ctx context.Context, l *layout, b *backlog) error {
	future := map[string]bool{}
	if err := c.readJobs(ctx, func(j *entry) { future[j.number] = true }, "-s", "ha"); err != nil {
		return err
	}
	numbers := slices.Concat(b.arrays, b.chooseExamples(future))
	if reserved, err := c.anyReservation(ctx); err != nil {
		return err
	} else if reserved {
		numbers = slices.Compact(slices.Sorted(slices.Values(append(numbers, b.singles...))))
	}
	details, err := c.readDetails(ctx, numbers)
	if err != nil {
		return err
	}
	r := &rationing{layout: l, running: b.running, limits: ration.Limits[limitKey]{}, byArray: ration.Limits[string]{}}
	r.quotaUse, err = c.readQuotaUse(ctx, l.settings)
	if err != nil {
		return err
	}
	for i, n := range b.needs {
		if n == nil {
			continue
		}
		number, _, _ := strings.Cut(b.jobs.ID(i), ".")
		d := details[number]
		if d != nil {
			b.jobs.SetReason(i, d.reason)
		} else if example := details[n.example]; example != nil && !future[number] {
			b.jobs.SetReason(i, example.reason)
		}
		var granted int
		var reason string
		switch {
		case future[number]:
			reason = "its start time has not come"
		case d != nil && d.reservation != 0:
			reason = fmt.Sprintf("it runs only on the hosts of advance reservation %d", d.reservation)
		case b.isArray[number]:
			granted, reason = r.grantTasks(n, number, d, b.jobs.Count(i))
		default:
			granted, reason = r.grant(n, b.jobs.Count(i))
		}
		if granted == 0 {
			b.jobs.Block(i, reason)
		} else {
			b.jobs.SetCount(i, granted)
		}
	}
	return nil
}
