package site_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// normalQueue has some lines in force from one time after the present until another.
func normalQueue(always string, from, to time.Duration, lines string) string {
	return fmt.Sprintf("Begin Queue\nQUEUE_NAME = normal\n%s\n#if time(%s-%s)\n%s\n#endif\nEnd Queue\n",
		always, time.Now().Add(from).Format("15:04"), time.Now().Add(to).Format("15:04"), lines)
}

func TestTheDaemonFollowsATimeRuleByTheTextThatItLoaded(t *testing.T) {
	on(t, trial.Kinds[0], func(w *world) {
		w.WriteFile("lsb.queues", normalQueue("", 20*time.Minute, 30*time.Minute, "RC_HOSTS = all"))
		w.submit(1, time.Minute)
		w.start()
		w.WriteFile("lsb.queues", "Begin Queue\nQUEUE_NAME = normal\nRC_HOSTS = all\nEnd Queue")
		w.pass(20*time.Minute - time.Second)
		equal(w, "instances made before the window", w.cloud.Created(), 0)
		w.pass(2 * time.Second)
		equal(w, "instances made in it", w.cloud.Created(), 1)
		w.pass(10 * time.Minute)
		w.submit(3, time.Minute)
		w.pass(10 * time.Minute)
		equal(w, "instances made after it", w.cloud.Created(), 1)
		equal(w, "switches in the log", strings.Count(w.log.String(), "a time rule of LSF's files has changed"), 2)
		equal(w, "the changed files", w.view().ChangedFiles, []string{"lsb.queues"})
		equal(w, "the one error", w.theError("config").Code, "FilesChanged")
	})
}

func TestATimeRuleLiftsNoHold(t *testing.T) {
	on(t, trial.Kinds[0], func(w *world) {
		w.WriteFile("lsb.queues", "")
		w.start()
		w.WriteFile("lsb.queues", normalQueue("RC_HOSTS = all", 2*time.Minute, time.Hour, "RC_RECLAIM_ACTION = TERMINATE"))
		w.reload()
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.BadTemplate, Times: 1})
		w.submit(1, time.Minute)
		w.pass(5 * time.Minute)
		equal(w, "the switch is logged", strings.Contains(w.log.String(), "RC_RECLAIM_ACTION changed from unset to terminate"), true)
		equal(w, "instances made", w.cloud.Created(), 0)
		w.reload()
		equal(w, "instances made after a reload", w.cloud.Created(), 1)
	})
}

func TestAChangedFileIsToldOfOnceUntilItIsReloaded(t *testing.T) {
	on(t, trial.Kinds[0], func(w *world) {
		w.WriteFile("lsb.queues", `#INCLUDE "more"`)
		w.WriteFile("more", "")
		w.start()
		w.pass(time.Minute)
		equal(w, "changed files", w.view().ChangedFiles, nil)
		for _, text := range []string{"# one", "# two"} {
			w.WriteFile("more", text)
			w.pass(time.Minute)
		}
		equal(w, "changed files", w.view().ChangedFiles, []string{"more"})
		equal(w, "lines of the log", strings.Count(w.log.String(), "more changed since"), 1)
		w.reload()
		equal(w, "changed files after a reload", w.view().ChangedFiles, nil)
		w.WriteFile("more", "# three")
		w.pass(5 * time.Second)
		w.reload()
		w.pass(time.Minute)
		equal(w, "errors, with none for an edit that was reloaded at once", len(w.errors("config")), 1)
	})
}
