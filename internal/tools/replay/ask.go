package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// pending is how a site's scheduler would show a job that asked for this. The
// simulated scheduler knows nothing of queues, so the queue's account and
// RC_HOSTS are written into the job.
func (a ask) pending(s Setup) (scheduler.Job, error) {
	cfg := s.Config
	need, err := sizing.Parse(cfg, a.requirement)
	if err != nil {
		return scheduler.Job{}, err
	}
	j, _ := sizing.Job(cfg, need, a.slots) // a replay has no licences
	j.Count, j.Queue, j.Exclusive = 1, a.queue, a.exclusive
	j.MemMB = cmp.Or(j.MemMB, a.memMB)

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
	return j, nil
}
