package site_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// These are the rules of LSF's resource connector, by its own settings.

func neverJoins(sim.Machine) time.Duration { return queue.Never }

func TestAHostsLife(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.start()
		w.submit(1, 10*time.Minute)
		w.within(5*time.Second, "it is launched, at the next observation", func() bool { return w.cloud.Created() == 1 })
		host := w.cloud.Live()[0]
		w.mentions("its boot script", host.UserData, "template_id='small'", "clustername='lab'")

		w.within(startTime, "it boots", w.showing(1, "booting"))
		w.within(startTime+bootTime, "the job starts", w.running(1))
		w.within(5*time.Second, "it is allocated, at the next observation", w.showing(1, "allocated"))
		w.within(10*time.Minute, "the job ends", w.running(0))

		w.pass(idleTime - 10*time.Second)
		equal(w, "its state just short of the idle time", w.host(host).State, "allocated")
		w.within(30*time.Second, "it is returned", w.showing(1, "returning"))
		w.windsDown(time.Minute)
		equal(w, "its reason", w.host(host).Reason, "has been idle for 5m0s")

		w.pass(59 * time.Minute)
		equal(w, "the hosts listed within the hour", w.states(), counts{"done": 1})
		w.pass(2 * time.Minute)
		equal(w, "the hosts listed after it", w.states(), counts{})
		equal(w, "the errors", len(w.errors("")), 0)
	})
}

func TestASnapshotIsTakenAtEveryQueryInterval(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.Settings["LSB_RC_QUERY_INTERVAL"], w.Settings["LSB_RC_UPDATE_INTERVAL"] = "45", "15"
		w.work(2, time.Hour)
		w.pass(time.Minute)
		w.cloud.ResetCounts()
		observed, written := w.batch.count(observe), w.disk.writes.Load()

		w.pass(15 * time.Minute)
		equal(w, "listings", w.cloud.Calls(sim.OpList), 20)
		equal(w, "observations", w.batch.count(observe)-observed, 60)
		equal(w, "writes to the store, with nothing changed", w.disk.writes.Load()-written, 0)
	})
}

func TestTemplatesAreFilledInOrderOfPriorityAcrossClouds(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Max = 2
		w.addCloud("google", trial.Google, &trial.Template{ID: "best", Priority: 30, Max: 1}, &trial.Template{ID: "last", Priority: -1})
		w.addCloud("azure", trial.Azure, &trial.Template{ID: "next", Priority: 20, Max: 2})
		w.work(4, time.Hour)
		equal(w, "the hosts", w.borrowed(), counts{"google/best": 1, "azure/next": 2, "aws/small": 1})

		w.submit(3, time.Hour)
		w.within(2*time.Minute, "the new jobs run", w.running(7))
		equal(w, "the hosts", w.borrowed(), counts{"google/best": 1, "azure/next": 2, "aws/small": 2, "google/last": 2})
	})
}

func TestEachProviderHasItsOwnHostTimeOut(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.addCloud("hasty", trial.Google, &trial.Template{ID: "a"}).Entry["provHostTimeOut"] = 3
		w.addCloud("patient", trial.Azure, &trial.Template{ID: "b"}).Entry["provHostTimeOut"] = 0
		w.boot = neverJoins
		w.start()
		for _, template := range []string{"small", "a", "b"} {
			w.steer(api.Steering{Verb: api.Request, Template: template, Count: 1})
		}
		for _, at := range []struct {
			time  time.Duration
			hosts counts
		}{
			{2*time.Minute + 55*time.Second, counts{"hasty/a": 1, "aws/small": 1, "patient/b": 1}},
			{4 * time.Minute, counts{"aws/small": 1, "patient/b": 1}},
			{hostTimeout - 5*time.Second, counts{"aws/small": 1, "patient/b": 1}},
			{hostTimeout + time.Minute, counts{"patient/b": 1}},
			{time.Hour, counts{"patient/b": 1}},
		} {
			w.pass(at.time - time.Since(w.began))
			equal(w, "the hosts", w.borrowed(), at.hosts)
		}
		equal(w, "time-outs reported", len(w.errors(providers.Timeout)), 2)
	})
}

func TestARefusedTemplateWaitsForTheRequestDelayAndTheNextDoesNot(t *testing.T) {
	t.Parallel()
	for _, class := range []providers.Class{providers.Capacity, providers.OverQuota, providers.BadTemplate} {
		t.Run(string(class), func(t *testing.T) {
			onEveryCloud(t, func(w *world) {
				w.Settings["LSB_RC_TEMPLATE_REQUEST_DELAY"] = "3"
				w.addCloud("other", trial.AWS, &trial.Template{ID: "next", Max: 1})
				mend := w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: class})
				w.submit(2, time.Hour)
				w.start()
				equal(w, "the hosts, with no time passed", w.borrowed(), counts{"other/next": 1})
				until := w.began.Add(3 * time.Minute)
				equal(w, "the end of the hold", w.template("small").HeldUntil, &until)
				equal(w, "the error's retryAt", w.theError(class).RetryAt, &until)

				mend()
				w.pass(time.Until(until) - time.Second)
				equal(w, "calls to launch during the delay", w.cloud.Calls(sim.OpLaunch), 1)
				w.pass(time.Second)
				equal(w, "instances made as it ends", w.cloud.Created(), 1)
			})
		})
	}
}

func TestAThrottledLaunchIsRepeatedAndNeverHeld(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.addFallback()
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Throttle, Times: 2})
		w.work(2, time.Minute)
		equal(w, "the hosts", w.byTemplate(), counts{"small": 2})
		equal(w, "the template's hold", w.template("small").HeldBecause, "")
	})
}

func TestAHostPastItsTimeToLiveFinishesItsJobAndTakesNoOther(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.Settings["LSB_RC_EXTERNAL_HOST_MAX_TTL"] = "10"
		w.start()
		w.submitJob(scheduler.Job{}, 15*time.Minute)
		w.pass(12 * time.Minute)
		old := w.cloud.Live()[0]

		w.submitJob(scheduler.Job{}, 8*time.Minute)
		w.within(2*time.Minute, "the second job runs", w.running(2))
		equal(w, "jobs on the old host", w.member(old).Jobs, 1)
		w.within(4*time.Minute, "the old host goes with its job, and waits for no idle time", w.ended(old))
		w.windsDown(15 * time.Minute)
	})
}

func TestAnUnreachableHostGoesAtTheSoftLimitIfEmptyAndAtTheHardIfNot(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"], w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "3:12", "0"
		hosts := w.work(3, time.Hour)
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 1})
		w.within(2*time.Minute, "a spare host joins", w.showing(4, "allocated"))
		busy, empty := hosts[0], w.cloud.Live()[3]

		w.setReachable(false, busy, empty)
		w.pass(170 * time.Second)
		equal(w, "the hosts short of the soft limit", w.states(), counts{"allocated": 4})
		w.within(time.Minute, "the empty one is gone", w.ended(empty))
		w.pass(8 * time.Minute)
		equal(w, "the busy one's state short of the hard limit", w.host(busy).State, "allocated")
		w.within(2*time.Minute, "it is gone too", w.ended(busy))
		equal(w, "jobs requeued", w.queue.Counts().Requeued, 1)
		w.within(2*time.Minute, "its job runs again", w.running(3))
	})
}

func TestHostsThatAllBecomeUnreachableAreKept(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"] = "2:5"
		hosts := w.work(4, 30*time.Minute)
		w.setReachable(false, hosts...)
		w.pass(10 * time.Second)
		job := w.submit(1, time.Minute)
		w.pass(requestDelay - time.Minute) // the first trial host is still to come
		equal(w, "the hosts", w.states(), counts{"allocated": 4})
		equal(w, "the alert", w.theError(faults.ClassLink).Code, "LinkDown")
		w.mentions("why the new job pends", w.why(job), "link")

		w.setReachable(true, hosts...)
		w.windsDown(30 * time.Minute)
		equal(w, "jobs requeued", w.queue.Counts().Requeued, 0)
	})
}

func TestAClosedIdleHostIsReopenedWhenWorkArrives(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.work(1, time.Minute)
		w.batch.tapOnce(scheduler.Close, func(_ context.Context, closeIt func() error) error {
			defer w.submit(1, time.Minute)
			return closeIt()
		})
		w.windsDown(20 * time.Minute)
		equal(w, "hosts opened", w.batch.count(scheduler.Open), 1)
		equal(w, "instances made", w.cloud.Created(), 1)
	})
}

func TestNoHostIsBoughtOrReturnedWhileTheSchedulerCannotBeRead(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]tap{"failing": failing(errors.New("the master is down")), "hanging": hanging} {
		t.Run(name, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.work(2, time.Minute)
				w.pass(2 * time.Minute)
				w.batch.tap(observe, trouble)
				w.pass(10 * time.Second)
				job := w.submitJob(scheduler.Job{Account: "another"}, time.Minute)
				w.pass(time.Hour)
				equal(w, "the hosts", w.states(), counts{"allocated": 2})
				w.mentions("why a job pends", w.why(job), "the scheduler cannot be observed")
				between(w, "errors published in an hour", len(w.errors(faults.ClassScheduler)), 1, 8)

				w.batch.tap(observe, nil)
				w.windsDown(15 * time.Minute)
			})
		})
	}
}

func TestAJobOverSeveralHostsGetsThemInOneZone(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Keys = trial.Keys{"subnetId": "subnet-a,subnet-b"}
		w.cloud.SetCapacity(templates.Pool{Location: "subnet-a"}, 2)
		w.start()
		w.submitJob(scheduler.Job{Slots: 12, SlotsPerHost: 4}, time.Hour)
		w.within(2*time.Minute, "the job runs", w.running(1))
		subnets := counts{}
		for _, m := range w.cloud.Machines(nil) {
			subnets[m.Pool.Location]++
		}
		equal(w, "the instances by subnet", subnets, counts{"subnet-b": 3})
	})
}

func TestTheHostsFileHasEachBorrowedHostAndKeepsTheRest(t *testing.T) {
	const own = "127.0.0.1 localhost\n192.0.2.1 master # not ours\n"
	onEveryCloud(t, func(w *world) {
		path := w.WriteFile("hosts.txt", own)
		w.Settings["EBROKERD_HOSTS_FILE"], w.Settings["EBROKERD_HOST_PREFIX"] = path, "cloud"
		read := func() string {
			text, _ := os.ReadFile(path)
			return string(text)
		}
		w.batch.tapOnce(scheduler.Admit, func(_ context.Context, admit func() error) error {
			w.mentions("the file as the first host is admitted", read(), "cloud-10-1-0-4")
			return admit()
		})
		w.work(2, time.Minute)
		equal(w, "the file", slices.Sorted(strings.Lines(strings.ReplaceAll(strings.TrimPrefix(read(), own), "\t", " "))), []string{
			"# BEGIN ebroker lab\n", "# END ebroker lab\n", "10.1.0.4 cloud-10-1-0-4\n", "10.1.0.5 cloud-10-1-0-5\n",
		})
		w.windsDown(10 * time.Minute)
		equal(w, "the file with no host borrowed", read(), own)
	})
}

func TestAHostsFileThatCannotBeWrittenIsReportedAndTriedAgain(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.Settings["EBROKERD_HOSTS_FILE"] = w.WriteFile("hosts.txt", "# BEGIN ebroker lab\n192.0.2.1 master\n")
		w.start()
		w.submit(1, time.Minute)
		w.pass(3 * time.Minute)
		w.mentions("the error", w.theError(faults.ClassConfig).Message, "hosts.txt:1")

		w.WriteFile("hosts.txt", "192.0.2.1 master\n")
		w.windsDown(15 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 1)
	})
}
