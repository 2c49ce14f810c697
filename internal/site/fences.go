package site

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
)

// FenceProblems are the warnings about LSF's fences, at any time of the week. They
// are not among a load's, since only the daemon on a live LSF needs fences.
func FenceProblems(cfg *config.Config) (problems config.Problems) {
	if cfg.Scheduler.Kind != config.LSF {
		return nil
	}
	for _, phase := range cfg.Phases() {
		for _, p := range fence.New(phase, fence.SeemsClassic(phase)).Problems() {
			if !slices.Contains(problems, p) {
				problems = append(problems, p)
			}
		}
	}
	return problems
}

// wantedLines gives, by queue, the RES_REQ line that render would write in place of the queue's own.
func wantedLines(cfg *config.Config) map[string]string {
	lines, survey := map[string]string{}, fence.New(cfg, fence.SeemsClassic(cfg))
	for i := range cfg.LSF.Queues {
		q := fence.InFiles(&cfg.LSF.Queues[i])
		if survey.Varies(q.Name) && survey.Gap(q).Open() {
			continue // the line holds only at times, and its warning says where it belongs
		}
		if mended, err := survey.Mend(q); err == nil && mended != q.ResReq && cfg.Scheduler.Kind == config.LSF {
			lines[q.Name] = fence.Line(mended)
		}
	}
	return lines
}

// buysOnLSF reports whether a daemon would buy hosts for a real LSF.
func (s *Site) buysOnLSF(cfg *config.Config, o RunOptions) bool {
	return cfg.Scheduler.Kind == config.LSF && !o.DryRun && (s.Simulation == nil || s.Simulation.Scheduler == nil)
}

// aloneSite is a site whose daemon takes no configuration in which IBM's connector is on.
type aloneSite struct{ *Site }

func (s aloneSite) Scheduler(cfg *config.Config) (scheduler.Scheduler, error) {
	if err := lsf.ConnectorInFiles(cfg); err != nil {
		return nil, err
	}
	return s.Site.Scheduler(cfg)
}
