package site_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// In these stories waste ends by itself, long before the idle time.

func (w *world) patiently() { w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "1h" }

func TestHostsWhoseJobsAreCancelledGoAfterTheDispatchTime(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.patiently()
		w.start()
		w.submit(10, time.Hour)
		w.pass(30 * time.Second)
		w.queue.Do((*queue.Core).WithdrawAll)
		w.pass(dispatchTime)
		equal(w, "the hosts at first", w.states(), counts{"allocated": 10})
		w.within(2*time.Minute, "they are gone", w.showing(10, "done"))
		equal(w, "the errors", w.errors(""), nil)
	})
}

func TestRequestedAndWarmHostsStayThoughTheyHaveNoJob(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.patiently()
		w.addFallback().Keys = trial.Keys{"minIdle": 1}
		w.start()
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 2})
		w.pass(10 * time.Minute)
		w.submitStuck(scheduler.Job{Count: 2, Slots: 4, SlotsPerHost: 4, Select: "small"})
		w.pass(40 * time.Minute)
		equal(w, "the hosts", w.byTemplate(), counts{"small": 2, "fallback": 1})
		equal(w, "instances made", w.cloud.Created(), 3)
	})
}

func TestAnIdleHostMakesWayForAJobThatALimitKeepsWaiting(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.patiently()
		w.WriteFile("policy_config.json", `{"Policies": [{"Name": "thrift", "MaxNumber": 2}]}`)
		w.cloud.Templates = append(w.cloud.Templates, &trial.Template{ID: "large", Slots: 16})
		w.work(2, 3*time.Minute)
		w.pass(5 * time.Minute)
		w.submitJob(scheduler.Job{Slots: 16, SlotsPerHost: 16}, time.Hour)
		w.within(time.Minute+hostTime, "the large job runs", w.running(1))
		equal(w, "the hosts", w.byTemplate(), counts{"small": 1, "large": 1})
	})
}

func TestADearFallbackDrainsOnceTheCheapTemplateIsForSale(t *testing.T) {
	story := func(price float64, want counts) func(*world) {
		return func(w *world) {
			w.patiently()
			w.small.Keys = trial.Keys{"price": 1}
			w.addFallback().Keys = trial.Keys{"price": price}
			w.cloud.SellOut(w.cloud.Pool(w.small))
			w.start()
			w.submitJob(scheduler.Job{Count: 2}, 25*time.Minute)
			w.pass(12 * time.Minute)
			w.submitJob(scheduler.Job{}, 5*time.Minute)
			w.within(time.Minute, "a job runs on the fallback while the cheap one is still sold out", w.running(3))

			w.cloud.Restock(w.cloud.Pool(w.small))
			w.pass(requestDelay + time.Minute)
			w.submitJob(scheduler.Job{}, time.Hour)
			w.pass(10 * time.Minute)
			equal(w, "the hosts", w.byTemplate(), want)
			equal(w, "jobs requeued", w.queue.Counts().Requeued, 0)
		}
	}
	t.Parallel()
	t.Run("at twice the price", func(t *testing.T) { onEveryCloud(t, story(2, counts{"small": 1})) })
	t.Run("and not at less", func(t *testing.T) { on(t, trial.AWS, story(1.9, counts{"fallback": 1})) })
}

// stream submits a job that fills a host every so often, each lasting a little less.
func (w *world) stream(jobs int, every time.Duration) {
	for range jobs {
		w.submit(1, every-20*time.Second)
		w.pass(every)
	}
}

func TestACheapTemplateThatIsDueIsTriedThoughDearHostsServeEveryJob(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.patiently()
		w.small.Keys = trial.Keys{"price": 1}
		w.addFallback().Keys = trial.Keys{"price": 3}
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Template: "small", Class: providers.Auth, Times: 1})
		w.start()
		w.stream(10, 3*time.Minute)
		equal(w, "the hosts", w.byTemplate(), counts{"small": 1})
	})
}

func TestADearHostIsNotDrainedInEachDelayOfALastingShortage(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.patiently()
		w.small.Keys = trial.Keys{"price": 1}
		w.addFallback().Keys = trial.Keys{"price": 3}
		w.cloud.SellOut(w.cloud.Pool(w.small))
		w.start()
		for range 40 {
			w.submit(2, 5*time.Minute)
			w.pass(3 * time.Minute)
		}
		between(w, "hosts closed in twelve delays", w.batch.count(scheduler.Close), 1, 8)
	})
}
