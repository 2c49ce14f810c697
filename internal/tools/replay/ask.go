package replay

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// bareSize finds the amounts of memory that are in LSF_UNIT_FOR_LIMITS.
var bareSize = regexp.MustCompile(`(?i)(\b(?:max)?mem\s*[<>=!]+\s*[\d.]+)([^\w.]|$)`)

// pending is how a site's scheduler would show a job that asked for this. The
// simulated queue knows nothing of queues, so what they imply is spelt out.
func (a ask) pending(s Setup) (scheduler.Job, error) {
	cfg := s.Config
	need, err := resreq.Parse(bareSize.ReplaceAllString(a.requirement, "${1}"+cfg.Reservations.Unit+"${2}"))
	if err != nil {
		return scheduler.Job{}, err
	}
	j := scheduler.Job{
		Count: 1, Queue: a.queue, Slots: a.slots, SlotsPerHost: min(need.PTile, a.slots),
		MemMB: a.memMB, GPUs: need.GPUs.Whole(), Exclusive: a.exclusive, Same: need.Same,
	}
	if need.OneHost {
		j.SlotsPerHost = j.Slots
	}
	if j.GPUs > 0 && need.GPUs.Per == resreq.PerTask {
		j.SlotsPerHost = max(j.SlotsPerHost, 1)
		j.GPUs = min(j.GPUs, mostAmount) * j.SlotsPerHost
	}
	switch mem := min(need.Mem.Whole(), mostAmount); {
	case mem == 0:
	case need.Mem.Per == resreq.PerTask || (need.Mem.Per == resreq.PerDefault && cfg.Reservations.PerTask):
		j.MemMB = mem
	case need.Mem.Per == resreq.PerJob:
		j.MemMB = (mem + j.Slots - 1) / j.Slots
	default:
		j.HostMemMB = mem
	}

	q := queueOf(cfg, a.queue)
	j.Account = cmp.Or(q.Account, config.DefaultAccount)
	if cfg.Accounts.PerProject && j.Account == config.DefaultAccount {
		j.Account = cmp.Or(a.project, j.Account)
	}
	var terms []string
	if need.Select != "" && !s.AnyHost {
		terms = append(terms, need.Select)
	}
	if len(q.Hosts) > 0 && !slices.Contains(q.Hosts, "all") {
		terms = append(terms, strings.Join(q.Hosts, " || "))
	}
	j.Select = strings.Join(terms, ") && (")
	if len(terms) > 1 {
		j.Select = "(" + j.Select + ")"
	}
	return j, nil
}

func queueOf(cfg *config.Config, name string) config.Queue {
	if i := slices.IndexFunc(cfg.Queues, func(q config.Queue) bool { return q.Name == name }); i >= 0 {
		return cfg.Queues[i]
	}
	return *cmp.Or(cfg.OtherQueues, &config.Queue{})
}
