package site_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

func TestRestartsThroughoutAHostsLifeChangeNothing(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "1"
		w.cloud.Tune(func(k *sim.Knobs) { k.Latency = 300 * time.Millisecond })
		w.submit(3, time.Minute)
		// The lives grow longer, so that the early ones end at each step of the first launch.
		for life := 200 * time.Millisecond; life < 20*time.Second; life += life / 8 {
			w.start()
			w.pass(life)
		}
		w.windsDown(3 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
		equal(w, "the errors", w.errors(""), nil)
	})
}

func TestHoldsErrorsAndTimersSurviveARestart(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.stateDir = w.TempDir()
		w.addFallback()
		w.cloud.SellOut(w.cloud.Pool(w.small))
		w.work(1, time.Minute)
		w.pass(4 * time.Minute)
		held, errors := w.template("small"), w.errors("")

		w.restart()
		equal(w, "the held template", w.template("small"), held)
		equal(w, "the errors", w.errors(""), errors)
		w.windsDown(idleTime - 2*time.Minute)
	})
}

func TestAHostThatAnAdministratorClosedIsNeverOpened(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		host := w.work(1, 10*time.Minute)[0]
		w.must(w.queue.Act(w.Context(), scheduler.Close, []scheduler.Target{{InstanceID: host.ID}}))
		w.restart()
		w.submit(1, 20*time.Minute)
		w.windsDown(30 * time.Minute)
		equal(w, "hosts opened", w.batch.count(scheduler.Open), 0)
	})
}

func TestARestartThatWouldLoseSightOfHostsIsRefused(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.work(1, time.Minute)
		w.cloud.Config["AWS_REGION"] = "eu-west-1"
		w.refuses(w.tryStart(), "provider aws has hosts in", "us-east-1")

		delete(w.cloud.Config, "AWS_REGION")
		w.Settings["EBROKERD_CLUSTER"] = "renamed"
		w.refuses(w.tryStart(), "the store has hosts of cluster lab")

		w.Settings["EBROKERD_CLUSTER"] = trial.Cluster
		w.restart()
		w.windsDown(10 * time.Minute)
	})
}

func TestNothingIsDoneThatCannotBeRecorded(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.work(2, time.Minute)
		w.pass(2 * time.Minute)
		w.disk.full.Store(true)
		w.submitJob(scheduler.Job{Account: "another"}, time.Minute)
		w.pass(2 * idleTime)
		equal(w, "instances made, and left", [2]int{w.cloud.Created(), len(w.cloud.Live())}, [2]int{2, 2})
		equal(w, "hosts closed", w.batch.count(scheduler.Close), 0)
		w.mentions("the error", w.theError(faults.ClassStore).Message, "no space left on device")
		_, err := w.daemon.Steer(w.Context(), api.Steering{Verb: api.Hold, Template: "small"})
		w.refuses(err, "no space left on device")

		w.disk.full.Store(false)
		w.windsDown(10 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
		equal(w, "the error that stays", w.theError(faults.ClassStore).Code, "StoreRecovered")
		equal(w, "lines about it in the log", strings.Count(w.log.String(), "code=StoreFailed"), 1)
	})
}

func TestAReloadTakesAValidConfigurationWholeAndSaysWhatChanged(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.small.Max = 1
		w.work(1, 10*time.Minute)
		w.submit(2, time.Minute)

		w.small.Max, w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = 2, "1"
		w.addCloud("added", trial.Google, &trial.Template{ID: "next"})
		reply := w.reload()
		equal(w, "it is applied", reply.Applied, true)
		w.mentions("the changes", strings.Join(reply.Changes, "\n"), "maxNumber", "LSB_RC_EXTERNAL_HOST_IDLE_TIME", "added")
		w.within(90*time.Second, "all the jobs run", w.running(3))
		equal(w, "the hosts", w.borrowed(), counts{w.cloud.Name + "/small": 2, "added/next": 1})
		w.within(3*time.Minute, "the new idle time holds", w.showing(2, "done"))
		equal(w, "the changes of a second reload", w.reload().Changes, nil)
	})
}

func TestARefusedReloadLeavesTheOldConfiguration(t *testing.T) {
	t.Parallel()
	for why, spoil := range map[string]func(*world){
		"maxNumber":                  func(w *world) { w.addFallback().Max = -1 },
		"LSB_RC_QUERY_INTERVAL":      func(w *world) { w.Settings["LSB_RC_QUERY_INTERVAL"] = "soon" },
		"name cannot change":         func(w *world) { w.Settings["EBROKERD_CLUSTER"] = "renamed" },
		"where they cannot be found": func(w *world) { w.cloud.Config["AWS_REGION"] = "eu-west-1" },
	} {
		t.Run(why, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.work(1, time.Minute)
				w.small.Max = 7
				spoil(w)
				reply := w.reload()
				equal(w, "it is applied", reply.Applied, false)
				w.mentions("its problem", only(w, "errors", reply.Problems, problem.Problem.IsError).Message, why)
				w.mentions("the published error", w.theError(faults.ClassConfig).Message, why)
				equal(w, "the maxNumber", w.template("small").MaxNumber, 100)
				w.windsDown(10 * time.Minute)
			})
		})
	}
}

func TestAReloadEndsTheHoldOnAMendedTemplate(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.BadTemplate, Times: 1})
		w.submit(1, time.Minute)
		w.start()
		w.pass(time.Minute)
		equal(w, "instances made", w.cloud.Created(), 0)
		w.reload()
		equal(w, "instances made after the reload", w.cloud.Created(), 1)
	})
}

func TestTheHostsOfARemovedProviderFinishTheirJobsAndGo(t *testing.T) {
	t.Parallel()
	for name, takeUp := range map[string]func(*world){
		"by a reload":  func(w *world) { w.reload() },
		"by a restart": (*world).restart,
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(w *world) {
				w.addCloud("other", trial.AWS, &trial.Template{ID: "next"})
				w.Settings["EBROKERD_HOST_CLEAN_DELAY"] = "1"
				w.work(2, 10*time.Minute)
				w.Remove(w.cloud)
				takeUp(w)
				equal(w, "it is retired", w.provider(w.cloud.Name).Retired, true)

				w.submit(1, time.Minute)
				w.within(2*time.Minute, "a new job runs elsewhere", w.running(3))
				w.restart()
				w.windsDown(20 * time.Minute)
				equal(w, "its instances made, and left", [2]int{w.cloud.Created(), len(w.cloud.Live())}, [2]int{2, 0})
				w.pass(2 * time.Minute)
				equal(w, "the providers listed", len(w.view().Providers), 1)
			})
		})
	}
}

func TestADryRunSaysWhatItWouldDoAndChangesNothing(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.work(2, time.Minute)
		w.forgetRecords()
		w.cloud.ResetCounts()
		hostsFile := w.Dir + "/hosts.txt"
		w.dryRun, w.Settings["EBROKERD_HOSTS_FILE"] = true, hostsFile
		before := w.members()

		w.restart()
		w.submitJob(scheduler.Job{Count: 12, Account: "another"}, time.Minute)
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 1})
		w.pass(2 * idleTime)
		w.steer(api.Steering{Verb: api.Return, All: true, Force: true})
		w.pass(5 * time.Minute)

		w.mentions("the log", w.log.String(), "would launch 3 of "+w.cloud.Name+"/small for account another", "would close a host", "would terminate a host")
		equal(w, "calls to launch and to terminate", w.cloud.Calls(sim.OpLaunch)+w.cloud.Calls(sim.OpTerminate), 0)
		equal(w, "the statuses in the cluster", statuses(w.members()), statuses(before))
		_, err := os.Stat(hostsFile)
		equal(w, "there is no hosts file", os.IsNotExist(err), true)
	})
}

func statuses(hosts []scheduler.Host) map[string]scheduler.Status {
	byName := map[string]scheduler.Status{}
	for _, h := range hosts {
		byName[h.Name] = h.Status
	}
	return byName
}
