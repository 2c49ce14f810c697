package site_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/internal/tools/replay"
)

func TestTheDaemonLaunchesWhatItsReplayDoes(t *testing.T) {
	// Times are in minutes. The daemon's own steps take seconds, which do not count.
	history := []struct{ at, runs, slots, memMB int }{
		{0, 20, 6, 0},
		{3, 10, 2, 0},    // on slots to spare
		{5, 6, 16, 0},    // one large host is cheaper than four small
		{14, 4, 12, 0},   // on that one, while it is idle
		{30, 8, 20, 0},   // a mix
		{33, 3, 1, 9000}, // the hosts are full
		{50, 2, 1, 40000},
	}
	life := func(slots int, launched, returned time.Duration) string {
		return fmt.Sprintf("%02d-%02d: %d slots", launched/time.Minute, returned/time.Minute, slots)
	}
	onEveryCloud(t, func(w *world) {
		w.small.Keys = trial.Keys{"price": 0.2}
		w.cloud.Templates = append(w.cloud.Templates, &trial.Template{ID: "large", Priority: w.small.Priority, Slots: 16, Keys: trial.Keys{"price": 0.7}})
		ended := make(chan sim.Machine, 100)
		w.cloud.OnGone(func(m sim.Machine) { ended <- m })
		w.start()
		w.pass(time.Minute)

		began, trace := time.Now(), ""
		for i, j := range history {
			trace += fmt.Sprintf("%d %d -1 %d %d -1 -1 -1 -1 %d 1 1 1 -1 -1 1 -1 -1\n", i+1, 60*j.at, 60*j.runs, j.slots, 1024*j.memMB)
			w.pass(time.Until(began.Add(time.Duration(j.at) * time.Minute)))
			w.submitJob(scheduler.Job{Slots: j.slots, MemMB: j.memMB}, time.Duration(j.runs)*time.Minute)
		}
		w.windsDown(time.Hour)
		var lived, replayed []string
		for len(ended) > 0 {
			m := <-ended
			lived = append(lived, life(m.VCPUs, m.LaunchedAt.Sub(began), m.ChangedAt.Sub(began)))
		}

		h, err := replay.ReadHistory(w.Context(), []string{w.WriteFile("history.swf", trace)}, nil)
		w.must(err)
		_, cfg := w.open()
		result, err := replay.Run(w.Context(), h, replay.Setup{Config: cfg, Boot: startTime + bootTime}, nil)
		w.must(err)
		for _, host := range result.Hosts {
			replayed = append(replayed, life(host.Slots, host.From.Sub(time.Unix(0, 0)), host.To.Sub(time.Unix(0, 0))))
		}

		slices.Sort(lived)
		slices.Sort(replayed)
		equal(w, "the daemon's hosts", strings.Join(lived, "\n"), strings.Join(replayed, "\n"))
		between(w, "hosts", len(replayed), 6, 7) // templates that name no zone are not mixed in one job
	})
}
