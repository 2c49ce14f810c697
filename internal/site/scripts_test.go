package site_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/thirdparty"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// These failures take another course with a third party's scripts, which have no
// tags and no listing.

// onScripts plays a story with a plug-in that ends every machine that it is not sent.
func onScripts(t *testing.T, story func(*world)) {
	on(t, trial.Script, func(w *world) {
		w.cloud.Front.(*thirdparty.Plugin).EndUnclaimed()
		story(w)
	})
}

func TestFailureKilledJobByABadListingOfScripts(t *testing.T) {
	onScripts(t, func(w *world) {
		w.work(20, 3*time.Hour)
		for _, fault := range []sim.Fault{
			{Op: sim.OpList, Class: providers.Transient},
			{Op: sim.OpList, Pretend: true},
			{Op: sim.OpList, LoseReply: true},
			{Op: sim.OpPoll, Class: providers.Transient},
			{Op: sim.OpPoll, Pretend: true},
		} {
			// Until a request has been read, our own list lacks its machine.
			mend := w.cloud.Inject(fault)
			w.submit(1, 3*time.Hour)
			w.pass(thirdparty.Unclaimed + 2*time.Minute)
			mend()
			w.within(15*time.Minute, "every job runs", func() bool { return w.queue.Counts().Pending == 0 })
			equal(w, "instances alive", len(w.cloud.Live()), w.cloud.Created())
		}
		equal(w, "the hosts", w.states(), counts{"allocated": 25})
		equal(w, "hosts closed", w.batch.count(scheduler.Close), 0)
		equal(w, "calls to terminate", w.cloud.Calls(sim.OpTerminate), 0)
	})
}

// Only the plug-in can end what such a launch made. It must get the chance,
// though there is no host to ask it about.
func TestFailureLeakByALostReplyOfScripts(t *testing.T) {
	story := func(loseReply func(*world)) func(*world) {
		return func(w *world) {
			w.small.Max = 3
			w.start()
			w.pass(20 * time.Second)
			w.submit(3, time.Minute)
			loseReply(w)
			w.pass(providers.VisibilityLag - 30*time.Second)
			equal(w, "calls to launch, while the first counts against the limit", w.cloud.Calls(sim.OpLaunch), 1)
			equal(w, "instances made", w.cloud.Created(), 3)

			w.steer(api.Steering{Verb: api.Hold, Template: "small"})
			w.within(thirdparty.Unclaimed, "the plug-in has ended them", func() bool { return len(w.cloud.Live()) == 0 })
			w.steer(api.Steering{Verb: api.Release, Template: "small"})
			w.windsDown(15 * time.Minute)
			equal(w, "instances made", w.cloud.Created(), 6)
		}
	}
	t.Parallel()
	t.Run("the script is killed", func(t *testing.T) {
		onScripts(t, story(func(w *world) { w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, LoseReply: true, Times: 1}) }))
	})
	t.Run("the daemon is killed", func(t *testing.T) {
		onScripts(t, story(func(w *world) {
			w.cloud.Tune(func(k *sim.Knobs) { k.Latency = time.Second })
			w.steer(api.Steering{Verb: api.Poll})
			w.within(10*time.Second, "the call is on its way", func() bool { return w.cloud.Calls(sim.OpLaunch) > 0 })
			// A daemon that is killed writes nothing more, as one that is stopped may.
			book, err := os.ReadFile(w.book())
			w.stop()
			w.must(os.RemoveAll(w.book()))
			if err == nil {
				w.must(os.WriteFile(w.book(), book, 0o600))
			}
			w.restart()
		}))
	})
}

func (w *world) book() string {
	return filepath.Join(w.Settings["EBROKERD_STATE_DIR"], "scripts", w.cloud.Name, "ebroker-book.json")
}

func TestFailureLostStateOfScripts(t *testing.T) {
	t.Parallel()
	for name, loss := range map[string]struct {
		inflict func(file string) error
		kept    int
	}{
		"cut in half": {func(file string) error { return os.Truncate(file, 500) }, 1},
		"deleted":     {os.Remove, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onScripts(t, func(w *world) {
				w.work(3, 30*time.Minute)
				w.pass(thirdparty.Unclaimed)
				w.submit(2, time.Minute)
				w.within(time.Minute, "a launch is under way", func() bool { return w.cloud.Created() == 5 })
				w.stop()
				w.must(loss.inflict(w.book()))

				w.restart()
				w.within(2*time.Minute, "every host is found again", w.showing(5, "allocated"))
				aside, _ := filepath.Glob(w.book() + ".damaged-*")
				equal(w, "files kept aside", len(aside), loss.kept)
				w.windsDown(30 * time.Minute)
				equal(w, "instances made", w.cloud.Created(), 5)
			})
		})
	}
}
