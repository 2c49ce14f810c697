package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// probe tells the core whenever a cheap look at the scheduler shows a change, until ctx ends.
func (t *term) probe(ctx context.Context, p scheduler.Prober, cfg *config.Config) {
	tick := time.NewTicker(cmp.Or(cfg.Timing.Update, p.ProbeInterval()))
	defer tick.Stop()
	for last, known := "", false; ; {
		mark, err := probeOnce(ctx, p, cfg.Scheduler.Timeout)
		if err != nil || !known || mark != last {
			t.answer(ctx, core.Probed{}) // the observation that follows reports any failure
		}
		last, known = mark, err == nil
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func probeOnce(ctx context.Context, p scheduler.Prober, limit time.Duration) (string, error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return p.Probe(ctx)
}
