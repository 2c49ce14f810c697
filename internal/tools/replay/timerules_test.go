package replay

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

func TestTimeRulesGoByTheHistorysClock(t *testing.T) {
	dir := t.TempDir()
	queues := "Begin Queue\nQUEUE_NAME = night\n#if time(20-6)\nRC_HOSTS = all\n#endif\nEnd Queue"
	if err := os.WriteFile(filepath.Join(dir, "lsb.queues"), []byte(queues), 0o600); err != nil {
		t.Fatal(err)
	}
	job := ask{slots: 4, queue: "night"}
	for _, loaded := range []time.Duration{3 * hour, 12 * hour} {
		s := siteOf(4)
		cfg, _ := config.Load(dir, config.Options{Now: monday.Add(loaded)}) // it has no providers
		cfg.Providers, cfg.Templates, cfg.Timing = s.Config.Providers, s.Config.Templates, s.Config.Timing
		s.Config = cfg
		r := mustRun(t, historyOf(submit{0, 10 * minute, job}, submit{12 * hour, 10 * minute, job}), s)
		if got, want := lives(r), "s4 0s-17m, s4 20h-20h17m"; got != want || r.JobsLeft != 0 {
			t.Errorf("loaded at %v: hosts are %s, want %s; %d jobs are left", loaded, got, want, r.JobsLeft)
		}
	}
}
