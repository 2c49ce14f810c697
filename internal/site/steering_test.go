package site_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

// order gives an order to a daemon that is killed the moment that it has
// answered, and then started again: an order's effect must survive that.
func (w *world) order(s api.Steering) api.Steered {
	w.Helper()
	done := w.steer(s)
	w.restart()
	return done
}

func TestRequestBorrowsHostsThatNoJobNeeds(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.start()
		done := w.order(api.Steering{Verb: api.Request, Template: "small", Count: 3, Account: "chips"})
		equal(w, "the answer", done, api.Steered{Template: w.cloud.Name + "/small", Count: 3})
		w.within(2*time.Minute, "they join", w.showing(3, "allocated"))
		equal(w, "their account", w.view().Instances[0].Account, "chips")
		w.windsDown(idleTime + time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
	})
}

func TestARequestKeepsToEveryLimitAndWaitsForRoom(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.WriteFile("policy_config.json", `{"Policies": [{"Name": "thrift", "MaxNumber": 2}]}`)
		w.start()
		w.order(api.Steering{Verb: api.Request, Template: "aws/small", Count: 3})
		w.pass(3 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 2)
		equal(w, "the hosts under the policy", w.view().Policies[0].Hosts, 2)
		w.pass(5 * time.Minute)
		equal(w, "instances made, once the first have gone", w.cloud.Created(), 3)
	})
}

func TestReturnWaitsForJobs(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		hosts := w.work(4, 3*time.Minute)
		names := []string{hosts[0].ID, w.host(hosts[1]).Name, hosts[2].Address}
		equal(w, "hosts asked back", w.order(api.Steering{Verb: api.Return, Hosts: names}).Count, 3)
		w.pass(time.Minute)
		equal(w, "the hosts", w.states(), counts{"draining": 3, "allocated": 1})
		w.pass(3 * time.Minute)
		equal(w, "the hosts after their jobs", w.states(), counts{"done": 3, "allocated": 1})
		equal(w, "the jobs", w.queue.Counts(), queue.Counts{Submitted: 4, Finished: 4})
	})
}

func TestReturnWithForceRequeuesJobsFirst(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.work(2, day)
		w.order(api.Steering{Verb: api.Pause, Pause: api.Paused{Launches: true}})
		w.order(api.Steering{Verb: api.Return, All: true, Force: true})
		w.within(time.Minute, "they are gone", w.showing(2, "done"))
		equal(w, "the jobs", w.queue.Counts(), queue.Counts{Submitted: 2, Pending: 2, Requeued: 2})
	})
}

func TestReturnOutdatedTakesTheHostsOfAChangedTemplate(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Max = 1
		fallback := w.addFallback()
		w.work(2, time.Minute)
		w.small.Keys, fallback.Max = trial.Keys{"imageId": "ami-0fedcba9876543210"}, 50
		w.reload()
		equal(w, "hosts asked back", w.order(api.Steering{Verb: api.Return, Outdated: true}).Count, 1)
		w.pass(2 * time.Minute)
		equal(w, "the hosts", w.byTemplate(), counts{"fallback": 1})
	})
}

func TestKeepSparesAHostFromEveryTimer(t *testing.T) {
	t.Parallel()
	for timer, arrange := range map[string]func(*world){
		"idle time":     func(*world) {},
		"time to live":  func(w *world) { w.Settings["LSB_RC_EXTERNAL_HOST_MAX_TTL"] = "2"; w.reload() },
		"host time-out": func(w *world) { w.boot = neverJoins },
		"abnormal time": func(w *world) { time.AfterFunc(2*time.Minute, func() { w.setReachable(false, w.cloud.Live()...) }) },
	} {
		t.Run(timer, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.start()
				arrange(w)
				w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 1})
				w.pass(time.Second)
				host := w.cloud.Live()[0]
				done := w.order(api.Steering{Verb: api.Keep, Hosts: []string{host.ID}, For: 90 * time.Minute})
				equal(w, "until when it is kept", w.host(host).KeptUntil, done.KeptUntil)

				w.pass(89 * time.Minute)
				equal(w, "hosts closed, and calls to terminate", w.batch.count(scheduler.Close)+w.cloud.Calls(sim.OpTerminate), 0)
				w.windsDown(3 * time.Minute)
			})
		})
	}
}

func TestKeepForNoTimeEndsIt(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		host := w.work(1, time.Minute)[0]
		w.order(api.Steering{Verb: api.Keep, Hosts: []string{host.ID}, For: day})
		w.pass(2 * idleTime)
		w.order(api.Steering{Verb: api.Keep, Hosts: []string{host.ID}})
		w.windsDown(time.Minute)
	})
}

func TestHoldLastsUntilRelease(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.start()
		w.order(api.Steering{Verb: api.Hold, Template: "small"})
		job := w.submit(1, time.Minute)
		w.reload()
		w.pass(3 * requestDelay)
		w.mentions("why it pends", w.why(job), "small is held", "by an administrator")
		equal(w, "instances made", w.cloud.Created(), 0)

		equal(w, "holds lifted", w.order(api.Steering{Verb: api.Release, Template: "small"}).Count, 1)
		w.within(90*time.Second, "the job runs", w.running(1))
	})
}

func TestReleaseLiftsAHoldThatAnErrorCaused(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.cloud.SellOut(w.cloud.Pool(w.small))
		w.submit(1, time.Minute)
		w.start()
		w.pass(time.Minute)
		w.cloud.Restock(w.cloud.Pool(w.small))
		w.order(api.Steering{Verb: api.Release, Template: "small"})
		w.within(90*time.Second, "the job runs", w.running(1))
	})
}

func TestPauseStopsWhatItNamesUntilResume(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pause      api.Paused
		made, left int
	}{
		"launches": {api.Paused{Launches: true}, 1, 0},
		"returns":  {api.Paused{Returns: true}, 2, 2},
		"both":     {api.Paused{Launches: true, Returns: true}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.work(1, time.Minute)
				w.order(api.Steering{Verb: api.Pause, Pause: c.pause})
				w.submitJob(scheduler.Job{Account: "another"}, time.Minute)
				w.pass(3 * idleTime)
				equal(w, "the pause", w.view().Paused, c.pause)
				equal(w, "instances made, and left", [2]int{w.cloud.Created(), len(w.cloud.Live())}, [2]int{c.made, c.left})

				w.order(api.Steering{Verb: api.Resume})
				w.windsDown(10 * time.Minute)
			})
		})
	}
}

func TestStraysAreLeftAloneUntilTheyAreAdopted(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.useQueue(queue.Options{HideIDs: true})
		w.work(2, time.Minute)
		w.stop()
		w.disk = &disk{}
		w.restart()
		w.pass(3 * idleTime)
		strays := w.provider(w.cloud.Name).Strays
		equal(w, "strays, and instances", [2]int{len(strays), len(w.cloud.Live())}, [2]int{2, 2})
		w.mentions("the error", w.theError(faults.ClassStray).Message, "ebadmin rc adopt "+strays[0].Owner)

		equal(w, "hosts adopted", w.order(api.Steering{Verb: api.Adopt, Owner: strays[0].Owner}).Count, 2)
		w.windsDown(idleTime + time.Minute)
	})
}

func TestPollReadsEverythingNow(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.slowly()
		w.start()
		w.pass(10 * time.Second)
		w.steer(api.Steering{Verb: api.Poll})
		w.pass(0)
		now := time.Now()
		equal(w, "the last observation", w.view().Observation.At, &now)
		equal(w, "the last snapshot", w.provider(w.cloud.Name).Snapshot.At, &now)
	})
}

func TestAnOrderThatMakesNoSenseIsRefusedAndTouchesNothing(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.addCloud("google", trial.Google, &trial.Template{ID: "small"})
		host := w.work(1, time.Hour)[0]
		for why, order := range map[string]api.Steering{
			`there is no template "smal"`:        {Verb: api.Hold, Template: "smal"},
			"could be aws/small or google/small": {Verb: api.Request, Template: "small", Count: 1},
			"the maxNumber of aws/small is 100":  {Verb: api.Request, Template: "aws/small", Count: 101},
			`"master" is no borrowed host`:       {Verb: api.Return, Hosts: []string{host.ID, "master"}, Force: true},
			`"i-0" is no borrowed host`:          {Verb: api.Keep, Hosts: []string{"i-0"}, For: time.Hour},
			`no stray instance has owner "x"`:    {Verb: api.Adopt, Owner: "x"},
		} {
			_, err := w.daemon.Steer(w.Context(), order)
			w.refuses(err, why)
		}
		w.pass(time.Minute)
		equal(w, "the hosts", w.states(), counts{"allocated": 1})
	})
}

func TestWhyGivesAReasonForEachTemplate(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.Settings["EBROKERD_QUEUES"] = "normal"
		w.small.Max = 1
		w.cloud.Templates = append(w.cloud.Templates, &trial.Template{ID: "large", Slots: 16})
		w.cloud.SellOut(w.cloud.Pool(w.cloud.Templates[1]))
		w.work(1, time.Hour)
		w.must(w.queue.Submit(queue.Job{Job: scheduler.Job{ID: "local", Queue: "desktops", Slots: 4}, RunTime: time.Hour}))

		reasons := map[string][]string{
			"local":                      {`its queue, "desktops", does not borrow`},
			w.submit(1, day):             {"small is at its maxNumber of 1", "large is held", "InsufficientInstanceCapacity"},
			w.submitFor("gpu", 1, day):   {"small does not satisfy select[gpu]", "large does not satisfy select[gpu]"},
			w.submitFor("mem >", 1, day): {"its requirement cannot be read"},
			w.submitJob(scheduler.Job{MemMB: 100_000}, day):        {"small is too small: it has 4 slots, 16000 MB", "large is too small"},
			w.submitJob(scheduler.Job{Blocked: "it is held"}, day): {"a new host would not start it: it is held"},
		}
		w.pass(10 * time.Second)
		for job, parts := range reasons {
			w.mentions("why job "+job+" pends", w.why(job), parts...)
		}
		why, err := w.daemon.Why(w.Context(), "2")
		w.must(err)
		equal(w, "when the sold-out template may change", why.Reasons[1].RetryAt, w.template("large").HeldUntil)
		_, err = w.daemon.Why(w.Context(), "1")
		w.refuses(err, "job 1 was not pending")
	})
}
