package site_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Each TestFailure is something that users of other tools have met. Those in
// this file cost them a job, or left them an instance to pay for.

func TestFailureKilledJobByABadListing(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.PageSize = 5 })
		w.work(20, time.Hour)

		for _, fault := range []sim.Fault{
			{Op: sim.OpList, Class: providers.Transient},
			{Op: sim.OpList, Pretend: true},
			{Op: sim.OpList, Pretend: true, Page: 3},
			{Op: sim.OpList, Class: providers.Transient, Page: 3},
		} {
			mend := w.cloud.Inject(fault)
			w.pass(7 * time.Minute)
			equal(w, "the hosts", w.states(), counts{"allocated": 20})
			mend()
		}
		equal(w, "the missing were looked up", w.cloud.Calls(sim.OpLookup) > 0, true)
		equal(w, "hosts closed", w.batch.count(scheduler.Close), 0)
		equal(w, "calls to terminate", w.cloud.Calls(sim.OpTerminate), 0)
		equal(w, "instances made", w.cloud.Created(), 20)
	})
}

func TestFailureKilledJobThatLandsBeforeTheClose(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		host := w.work(1, time.Minute)[0]
		w.batch.tapOnce(scheduler.Close, func(_ context.Context, closeIt func() error) error {
			w.submit(1, 20*time.Minute)
			return closeIt()
		})
		w.within(2*idleTime, "the host is closed", func() bool { return w.batch.count(scheduler.Close) == 1 })

		w.pass(15 * time.Minute)
		equal(w, "the host's state", w.host(host).State, "allocated")
		equal(w, "its status in the cluster", w.member(host).Status, scheduler.OK)
		w.windsDown(15 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 1)
	})
}

func TestFailureKilledJobOnAReusedName(t *testing.T) {
	story := func(hideIDs bool) func(*world) {
		return func(w *world) {
			w.useQueue(queue.Options{HideIDs: hideIDs})
			w.Settings["EBROKERD_HOST_PREFIX"] = "cloud"
			a := w.work(1, 30*time.Second)[0]
			w.within(time.Minute, "A is idle", w.running(0))
			w.pass(10 * time.Second)

			w.batch.tap(scheduler.Remove, failing(errors.New("the master is busy")))
			w.cloud.Delete(a.ID)
			w.within(time.Minute, "A is gone", w.ended(a))
			w.submit(1, 20*time.Minute)
			w.within(5*time.Minute, "the job runs on B", w.running(1))
			b := w.cloud.Live()[0]
			equal(w, "B's name", w.host(b).Name, w.host(a).Name)

			w.batch.tap(scheduler.Remove, nil)
			w.pass(15 * time.Minute)
			equal(w, "the states of A and B", [2]string{w.host(a).State, w.host(b).State}, [2]string{"done", "allocated"})
			w.windsDown(15 * time.Minute)
			equal(w, "jobs requeued", w.queue.Counts().Requeued, 0)
		}
	}
	t.Parallel()
	t.Run("with instance IDs", func(t *testing.T) { onEveryProvider(t, story(false)) })
	t.Run("with names alone", func(t *testing.T) { onEveryProvider(t, story(true)) })
}

func TestFailureWrongVictim(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		if w.cloud.Kind == trial.AWS {
			w.small.Keys = trial.Keys{"fleetRole": "arn:aws:iam::1:role/fleet"}
		}
		w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "0"
		five := w.work(5, time.Minute)

		w.steer(api.Steering{Verb: api.Return, Hosts: []string{five[2].ID}})
		w.pass(15 * time.Minute)
		for i, m := range five {
			equal(w, m.ID+" is alive", w.alive(m), i != 2)
		}
		equal(w, "instances made", w.cloud.Created(), 5)
	})
}

func TestFailureLeakByALostReply(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, LoseReply: true, Times: 1})
		w.work(3, time.Minute)
		w.windsDown(10 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
	})
}

func TestFailureLeakByAKillBeforeTheReply(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.Latency, k.VisibilityLag = time.Second, time.Minute })
		w.start()
		w.pass(20 * time.Second)
		w.submit(3, time.Minute)
		w.steer(api.Steering{Verb: api.Poll})
		w.within(10*time.Second, "the call is on its way", func() bool { return w.cloud.Calls(sim.OpLaunch) > 0 })
		w.stop()
		w.within(2*time.Second, "it takes effect", func() bool { return w.cloud.Created() > 0 })

		w.restart()
		w.windsDown(15 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
	})
}

func TestFailureLeakInALargeReturn(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.small.Max = 2500
		w.farAway()
		// The daemon must not notice, before it returns them all, that one is gone.
		w.Settings["LSB_RC_QUERY_INTERVAL"], w.Settings["LSB_RC_UPDATE_INTERVAL"] = "3h", "5m"
		w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"], w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"] = "0", "0"
		w.start()
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 2500})
		w.pass(40 * time.Minute)
		equal(w, "the hosts", w.states(), counts{"allocated": 2500})
		w.cloud.Delete(w.cloud.Live()[1234].ID)
		w.pass(sim.GoneFor + time.Minute)

		w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Transient, Skip: 1, Times: 1})
		w.steer(api.Steering{Verb: api.Return, All: true})
		w.pass(20 * time.Minute)
		w.windsDown(20 * time.Minute)
	})
}

func TestFailureRestartBetweenCloseAndTerminate(t *testing.T) {
	killedAtTheClose := func(w *world) sim.Machine {
		host := w.work(1, time.Minute)[0]
		w.batch.tapOnce(scheduler.Close, func(_ context.Context, closeIt func() error) error {
			defer w.kill()
			return closeIt()
		})
		w.pass(2 * idleTime)
		equal(w, "the status that the daemon left", w.member(host).Status, scheduler.Closed)
		return host
	}
	t.Parallel()
	t.Run("returned", func(t *testing.T) {
		onEveryProvider(t, func(w *world) {
			killedAtTheClose(w)
			w.restart()
			w.windsDown(time.Minute)
		})
	})
	t.Run("reopened", func(t *testing.T) {
		onEveryProvider(t, func(w *world) {
			killedAtTheClose(w)
			w.submit(1, time.Minute)
			w.restart()
			w.within(10*time.Second, "the new job runs", w.running(1))
			w.windsDown(10 * time.Minute)
			equal(w, "instances made", w.cloud.Created(), 1)
		})
	})
}

func TestFailureLostState(t *testing.T) {
	t.Parallel()
	for name, loss := range map[string]struct {
		inflict func(file string) error
		kept    int
	}{
		"cut in half":           {func(file string) error { return os.Truncate(file, 12<<10) }, 1},
		"deleted":               {os.Remove, 0},
		"with its whole folder": {func(file string) error { return os.RemoveAll(filepath.Dir(file)) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryProvider(t, func(w *world) {
				w.stateDir = w.TempDir()
				w.work(3, 5*time.Minute)
				w.stop()
				w.must(loss.inflict(filepath.Join(w.stateDir, bolt.File)))

				w.restart()
				w.within(time.Minute, "every host is found again", w.showing(3, "allocated"))
				aside, _ := filepath.Glob(filepath.Join(w.stateDir, bolt.File+".damaged-*"))
				equal(w, "files kept aside", len(aside), loss.kept)
				w.windsDown(15 * time.Minute)
				equal(w, "instances made", w.cloud.Created(), 3)
			})
		})
	}
}

func TestFailureLostStateOnAFullDisk(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.Latency = time.Second })
		w.start()
		w.pass(20 * time.Second)
		w.submit(5, time.Minute)
		w.within(10*time.Second, "the call is on its way", func() bool { return w.cloud.Calls(sim.OpLaunch) > 0 })
		w.disk.torn.Store(true)
		w.disk.full.Store(true)
		w.pass(3 * time.Minute)

		w.disk.full.Store(false)
		w.windsDown(15 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 5)
	})
}

func TestFailureLateVisibility(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.VisibilityLag = 90 * time.Second })
		w.work(3, time.Minute)
		w.windsDown(10 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
		equal(w, "the errors", len(w.errors("")), 0)
	})
}

func TestFailureSpotNotice(t *testing.T) {
	onEach(t, []*trial.Kind{trial.AWS, trial.Script}, func(w *world) {
		w.small.Spot = true
		w.start()
		w.submitJob(scheduler.Job{Count: 3}, 10*time.Minute)
		w.within(2*time.Minute, "the jobs run", w.running(3))
		host := w.cloud.Live()[0]

		w.cloud.Preempt(host.ID, 2*time.Minute)
		w.within(35*time.Second, "the host is closed", func() bool { return w.member(host).Status == scheduler.Closed })
		equal(w, "jobs requeued at once, with time left to finish", w.queue.Counts().Requeued, 0)
		w.windsDown(25 * time.Minute)
		equal(w, "jobs requeued", w.queue.Counts().Requeued, 3)
		equal(w, "instances made", w.cloud.Created(), 2)
		equal(w, "the instance in the error", w.theError(providers.Reclaimed).InstanceID, host.ID)
	})
}

// These clouds tell the account nothing until the machine is taken.
func TestFailureSpotNoticeToTheGuestAlone(t *testing.T) {
	onEach(t, []*trial.Kind{trial.Google, trial.Azure}, func(w *world) {
		w.small.Spot, w.mayLose = true, 3
		w.start()
		w.submitJob(scheduler.Job{Count: 3}, 10*time.Minute)
		w.within(2*time.Minute, "the jobs run", w.running(3))
		host := w.cloud.Live()[0]
		equal(w, "the host's market", host.Pool.Market, templates.Spot)

		w.cloud.Preempt(host.ID, 2*time.Minute)
		w.pass(2*time.Minute - time.Second)
		equal(w, "its status under a notice that we cannot see", w.member(host).Status, scheduler.OK)
		w.within(time.Minute, "its jobs are requeued", func() bool { return w.queue.Counts().Requeued == 3 })
		w.within(3*time.Minute, "they run again", w.running(3))
		equal(w, "the instance in the error", w.theError(providers.Reclaimed).InstanceID, host.ID)
		w.windsDown(20 * time.Minute)
		jobs := w.queue.Counts()
		equal(w, "jobs requeued, and finished", [2]int{jobs.Requeued, jobs.Finished}, [2]int{3, 3})
		equal(w, "instances made", w.cloud.Created(), 2)
	})
}
