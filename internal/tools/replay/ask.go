package replay

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// pending is how a site's scheduler would show a job that asked for this, in each
// way that the simulated scheduler could run it.
func (a ask) pending(s Setup) (jobs []scheduler.Job, err error) {
	need, err := sizing.Parse(s.Config, a.requirement)
	if err != nil {
		return nil, err
	}
	for _, way := range sizing.Ways(s.Config, need, a.slots) {
		if len(way.Parts) == 1 {
			jobs = append(jobs, a.complete(s, sizing.Job(way))) // a replay has no licences
		}
	}
	if jobs == nil {
		return nil, errors.New("a replay cannot place the parts of a compound requirement")
	}
	return jobs, nil
}

// complete writes the queue's account and RC_HOSTS into a job, since the simulated
// scheduler knows nothing of queues.
func (a ask) complete(s Setup, j scheduler.Job) scheduler.Job {
	cfg := s.Config
	j.Count, j.Queue, j.Exclusive = 1, a.queue, j.Exclusive || a.exclusive
	j.MemMB = cmp.Or(j.MemMB, a.memMB)
	j.Select = sizing.Assume(j.Select, func(name string) bool { return sizing.Reported(cfg, name) })

	q := cfg.Queue(a.queue)
	j.Account = cmp.Or(q.Account, config.DefaultAccount)
	if cfg.Accounts.PerProject && j.Account == config.DefaultAccount {
		j.Account = cmp.Or(a.project, j.Account)
	}
	if s.AnyHost {
		j.Select = ""
	}
	if !slices.Contains(q.Hosts, "all") {
		j.Select = resreq.And(j.Select, strings.Join(q.Hosts, " || "))
	}
	return j
}
