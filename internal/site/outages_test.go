package site_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/gce"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

func TestAZoneThatWeDoNotUseStopsNothingWhenItIsUnreachable(t *testing.T) {
	on(t, trial.Google, func(w *world) {
		w.cloud.Front.(*gce.Server).SetUnreachable("us-central1-b", "asia-east1-a")
		w.work(1, time.Hour)
		w.restart()
		w.submit(1, time.Minute)
		w.within(5*time.Minute, "a second job runs", w.running(2))
		w.windsDown(2 * time.Hour)
	})
}

func TestAZoneThatIsUnreachableKeepsItsHostsAndStopsNoOther(t *testing.T) {
	on(t, trial.Google, func(w *world) {
		w.addFallback().Keys = trial.Keys{"zone": "us-central1-b"}
		hosts := w.work(2, time.Hour)
		google := w.cloud.Front.(*gce.Server)
		google.SetUnreachable("us-central1-a")
		w.restart()
		w.submitFor("fallback", 1, time.Hour)
		w.within(5*time.Minute, "a job runs in the other zone", w.running(3))
		w.pass(30 * time.Minute)
		equal(w, "the hosts", w.states(), counts{"allocated": 3})
		equal(w, "the error", w.errors(providers.Transient)[0].Code, "UNREACHABLE")

		w.pass(time.Hour)
		equal(w, "the instances that could not be returned", ids(w.cloud.Live()), ids(hosts))
		google.SetUnreachable()
		w.windsDown(time.Hour)
	})
}

func TestTeardownEndsWhatItCanReachAndNamesTheZoneThatItCannot(t *testing.T) {
	on(t, trial.Google, func(w *world) {
		w.abandon(2)
		w.cloud.Front.(*gce.Server).SetUnreachable("us-central1-b")
		_, err := w.teardown(site.TeardownOptions{Yes: true, Force: true})
		w.refuses(err, "may have instances left", "us-central1-b")
		equal(w, "instances left", len(w.cloud.Live()), 0)
	})
}

// It is not run in parallel, since each reply is read up to the limit.
func TestAReplyThatNeverEndsIsRefusedAtItsLimit(t *testing.T) {
	for _, kind := range trial.Kinds {
		for name, compressed := range map[string]bool{"plain": false, "compressed": true} {
			t.Run(kind.Name+"/"+name, func(t *testing.T) {
				w := newWorld(t, kind)
				s, cfg := w.open()
				p, err := s.Provider(cfg.Cluster, cfg.Providers[0])
				w.must(err)
				_, err = p.Snapshot(t.Context(), providers.Query{})
				w.must(err)

				w.network.Handle(kind.Name+".test", sim.Endless(compressed))
				_, err = p.Snapshot(t.Context(), providers.Query{})
				w.refuses(err, "over the limit of 128 MiB")
				equal(w, "the class", providers.AsError(err).Class, providers.Transient)
			})
		}
	}
}

func TestATerminatedHostOfAnUnreachableZoneIsNotTakenForGone(t *testing.T) {
	on(t, trial.Google, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.EndDelay = 10 * time.Minute })
		w.work(1, time.Minute)
		w.within(10*time.Minute, "it is terminated", func() bool { return w.cloud.Calls(sim.OpTerminate) > 0 })
		google := w.cloud.Front.(*gce.Server)
		google.SetUnreachable("us-central1-a")
		w.pass(5 * time.Minute)
		equal(w, "the hosts", w.states(), counts{"returning": 1})
		google.SetUnreachable()
		w.windsDown(time.Hour)
	})
}
