// Package sizing turns an LSF resource requirement into a job: what it takes of
// each host, and of the resources that hosts share. The LSF adapter and replay
// both use it, so that a replay buys what the daemon would.
package sizing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// legacyGPUs are the resources that reserved GPUs before ngpus_physical.
var legacyGPUs = []string{"ngpus_shared", "ngpus_excl_p", "ngpus_excl_t"}

// maxAmount is more than any host has, and keeps its product with a count of
// slots from overflowing.
const maxAmount = 1 << 31

// Job gives the slots, memory, GPUs and selection of a job that asks for so
// many slots. The rest of its rusage[], such as licences, is returned as others.
func Job(cfg *config.Config, need resreq.Requirement, slots int) (j scheduler.Job, others []resreq.Usage) {
	j = scheduler.Job{Slots: max(slots, 1), Select: need.Select, Same: need.Same}
	j.SlotsPerHost = min(need.PTile, j.Slots)
	if need.OneHost {
		j.SlotsPerHost = j.Slots
	}
	setGPUs(cfg, &j, gpuUsage(need))
	setMemory(cfg, &j, need.Mem)

	need.Tmp.Name = "tmp"
	for _, u := range append(slices.Clip(need.Other), need.Tmp) {
		switch {
		case u.Amount == 0:
		case cfg.HasAttribute(u.Name):
			j.Select = resreq.And(j.Select, u.Name+">="+strconv.FormatFloat(u.Amount, 'f', -1, 64))
		default:
			others = append(others, u)
		}
	}
	return j, others
}

func gpuUsage(need resreq.Requirement) resreq.Usage {
	gpus := need.GPUs
	for _, u := range need.Other {
		if slices.Contains(legacyGPUs, strings.ToLower(u.Name)) {
			gpus = cmp.Or(gpus, u)
		}
	}
	return gpus
}

// setGPUs counts them by the host, as the planner does. For GPUs per task it
// must therefore fix the tasks on each host. Where span[] leaves that open, LSF
// may put several on one, so it takes as many as the most GPUs of any template allow.
func setGPUs(cfg *config.Config, j *scheduler.Job, gpus resreq.Usage) {
	j.GPUs = gpus.Whole()
	if j.GPUs == 0 || gpus.Per != resreq.PerTask {
		return
	}
	if j.SlotsPerHost == 0 {
		j.SlotsPerHost = min(j.Slots, max(mostGPUs(cfg)/j.GPUs, 1))
	}
	j.GPUs = min(j.GPUs, maxAmount) * j.SlotsPerHost
}

func mostGPUs(cfg *config.Config) (most int) {
	for _, t := range cfg.Templates {
		most = max(most, t.Shape.GPUs)
	}
	return most
}

func setMemory(cfg *config.Config, j *scheduler.Job, mem resreq.Usage) {
	mb := min(mem.Whole(), maxAmount)
	switch per := reservedPer(cfg, mem, resreq.PerHost); {
	case per == resreq.PerTask || j.Slots == 1:
		j.MemMB = mb
	case per == resreq.PerHost || j.SlotsPerHost == j.Slots:
		j.HostMemMB = mb
	default:
		j.MemMB = (mb + j.Slots - 1) / j.Slots
	}
}

// reservedPer says how often an amount is reserved: as the job says, else as
// the cluster does, else as is usual for the resource.
func reservedPer(cfg *config.Config, u resreq.Usage, usual resreq.Per) resreq.Per {
	if cfg.Reservations.PerTask {
		usual = resreq.PerTask
	}
	return cmp.Or(u.Per, usual)
}

// Total is how much the whole of a job takes of a resource that hosts share.
func Total(cfg *config.Config, u resreq.Usage, j *scheduler.Job) float64 {
	switch per := reservedPer(cfg, u, resreq.PerJob); {
	case per == resreq.PerTask:
		return u.Amount * float64(j.Slots)
	case per == resreq.PerHost && j.SlotsPerHost > 0:
		hosts := (j.Slots + j.SlotsPerHost - 1) / j.SlotsPerHost
		return u.Amount * float64(hosts)
	}
	return u.Amount
}
