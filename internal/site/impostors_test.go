package site_test

import (
	"context"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// In these stories it is not who it seems at the other end: another account, or a twin.

func TestAnotherAccountsCredentialsLaunchReturnAndForgetNothing(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		w.work(4, 20*time.Minute)
		restore := w.cloud.UseOtherAccount()
		job := w.submit(1, time.Hour)
		w.pass(15 * time.Minute)
		w.restart()
		w.reload()
		w.pass(15 * time.Minute)
		equal(w, "instances made there", w.cloud.Other.Created(), 0)
		equal(w, "jobs requeued", w.queue.Counts().Requeued, 0)
		equal(w, "hosts done", w.states()["done"], 0)
		if w.cloud.Kind != trial.Google { // whose project is in its configuration, so that it is merely refused
			equal(w, "the hosts", w.states(), counts{"allocated": 4})
			w.mentions("the error", w.withCode(providers.CodeWrongAccount)[0].Message, "the credentials are for")
			w.mentions("the failure", w.provider(w.cloud.Name).Snapshot.Failure, providers.CodeWrongAccount)
		}

		restore()
		w.windsDown(90 * time.Minute)
		equal(w, "jobs finished, with "+job, w.queue.Counts().Finished, 5)
	})
}

func TestAProviderWithNoHostsMovesToAnotherAccountAtAReload(t *testing.T) {
	onEach(t, []*trial.Kind{trial.AWS, trial.Azure}, func(w *world) {
		w.work(1, time.Minute)
		w.windsDown(10 * time.Minute)
		w.cloud.UseOtherAccount()
		w.submit(1, time.Minute)
		w.pass(2 * time.Minute)
		equal(w, "instances made there", w.cloud.Other.Created(), 0)
		w.reload()
		w.within(time.Minute, "it launches there", func() bool { return w.cloud.Other.Created() == 1 })
	})
}

func TestACloudThatDeniesOneInstanceIsNotBelievedWhileItsHostAnswers(t *testing.T) {
	onEach(t, []*trial.Kind{trial.AWS}, func(w *world) {
		w.pollSeldom()
		w.work(1, 2*time.Hour)
		w.pass(10 * time.Minute)
		w.cloud.Inject(sim.Fault{Op: sim.OpList, Pretend: true})
		w.cloud.Inject(sim.Fault{Op: sim.OpLookup, Pretend: true})
		w.pass(30 * time.Minute)
		w.wantUnharmed(1)
		equal(w, "the hosts", w.states(), counts{"allocated": 1})
		between(w, "errors", len(w.errors(providers.Transient)), 1, 8)
	})
}

// clone runs a second daemon on a copy of the store, with a scheduler of its own.
func (w *world) clone() (*queue.Queue, func()) {
	theirs := queue.New(queue.Options{})
	theirs.Attach(w.cloud.Cloud, w.boot)
	s, cfg := w.open()
	s.Simulation.Scheduler = theirs
	copied := &store.Memory{}
	_, err := store.Copy(w.Context(), w.disk, copied, false)
	w.must(err)
	kept, err := store.Open(w.Context(), copied, "")
	w.must(err)
	twin, err := broker.New(broker.Options{Config: cfg, Site: s, Store: kept, Log: s.Log})
	w.must(err)
	ended := make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(ended)
		_ = twin.Run(ctx) // it has no way to fail
	}()
	stop := func() { cancel(); <-ended }
	w.Cleanup(stop)
	return theirs, stop
}

func TestATwinIsReportedAndStopsTheBuying(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.small.Max = 5
		w.work(1, 3*time.Hour)
		theirs, stopTwin := w.clone()
		w.pass(time.Minute)
		w.must(theirs.Submit(queue.Job{Job: scheduler.Job{ID: "theirs", Count: 2, Slots: 4}, RunTime: 24 * time.Hour}))
		w.pass(time.Minute)
		w.mentions("the error", only(w, "twins", w.withCode("TwinDaemon"), all).Message, "twin", "ebadmin rc resume")

		job := w.submit(5, time.Minute)
		w.pass(30 * time.Minute)
		w.restart()
		w.pass(30 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 3)
		equal(w, "the twin's jobs", theirs.Counts().Running, 2)
		w.mentions("why a job pends", w.why(job), "twin")

		stopTwin()
		w.steer(api.Steering{Verb: api.Resume})
		w.within(30*time.Minute, "the jobs have run", func() bool { return w.queue.Counts().Finished == 5 })
		w.pass(3 * hostTimeout)
		equal(w, "the twin's jobs, running and lost", [2]int{theirs.Counts().Running, theirs.Counts().Lost}, [2]int{2, 0})
		between(w, "reports of the twin's hosts", len(w.withCode("HostUnlisted")), 2, 12)
	})
}

func all[T any](T) bool { return true }
