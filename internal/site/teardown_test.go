package site_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

func (w *world) teardown(o site.TeardownOptions) ([]site.Found, error) {
	w.Helper()
	s, cfg := w.open()
	report, err := s.Teardown(w.Context(), cfg, o)
	if report == nil {
		w.Fatal(err)
	}
	w.pass(endTime)
	return report.Instances, err
}

// abandon has a daemon with a new store borrow some hosts, and stop.
func (w *world) abandon(hosts int) {
	w.Helper()
	w.disk = &disk{}
	w.start()
	w.steer(api.Steering{Verb: api.Request, Template: w.cloud.Name + "/small", Count: hosts})
	w.pass(time.Second)
	w.stop()
	w.pass(startTime)
}

func TestFailureTeardownWithTheSchedulerGone(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.Settings["EBROKERD_CLUSTER"] = "neighbour"
		w.abandon(2)
		neighbours := w.cloud.Live()
		w.Settings["EBROKERD_CLUSTER"] = trial.Cluster
		w.abandon(3)
		w.cloud.Stop(w.cloud.Live()[4].ID)
		w.batch.tap(observe, failing(errors.New("the master is gone")))

		found, err := w.teardown(site.TeardownOptions{})
		w.must(err)
		equal(w, "instances listed, and left", [2]int{len(found), len(w.cloud.Live())}, [2]int{3, 5})

		found, err = w.teardown(site.TeardownOptions{Yes: true})
		w.must(err)
		for _, f := range found {
			equal(w, f.InstanceID+" is ended", f.Ended, true)
		}
		equal(w, "the instances left", ids(w.cloud.Live()), ids(neighbours))
		equal(w, "disks and interfaces left", w.cloud.Leftovers(), nil)
	})
}

func ids(machines []sim.Machine) (list []string) {
	for _, m := range machines {
		list = append(list, m.ID)
	}
	return list
}

func TestTeardownEndsNoJobUnlessForced(t *testing.T) {
	story := func(hideIDs bool, prefix string) func(*world) {
		return func(w *world) {
			w.useQueue(queue.Options{HideIDs: hideIDs})
			w.Settings["EBROKERD_HOST_PREFIX"], w.mayLose = prefix, 2
			w.work(2, time.Hour)
			w.stop()

			_, err := w.teardown(site.TeardownOptions{Yes: true})
			w.refuses(err, "jobs on 2 instances", "--force")
			equal(w, "instances left", len(w.cloud.Live()), 2)

			_, err = w.teardown(site.TeardownOptions{Yes: true, Force: true})
			w.must(err)
			equal(w, "instances left", len(w.cloud.Live()), 0)
		}
	}
	t.Parallel()
	t.Run("with instance IDs", func(t *testing.T) { onEveryCloud(t, story(false, "")) })
	t.Run("with the cloud's names", func(t *testing.T) { onEveryCloud(t, story(true, "")) })
	t.Run("with a prefix", func(t *testing.T) { onEveryCloud(t, story(true, "Cloud")) })
}

func TestTeardownWantsToKnowWhoseInstancesToEnd(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.useQueue(queue.Options{HideIDs: true})
		w.abandon(1)
		w.abandon(2)
		owner := w.openStore().Owner()

		_, err := w.teardown(site.TeardownOptions{Yes: true, Force: true})
		w.refuses(err, "2 owners", owner, "--owner")
		_, err = w.teardown(site.TeardownOptions{Yes: true, Owner: "misspelt"})
		w.refuses(err, `no instance has owner "misspelt"`, owner)
		equal(w, "instances left", len(w.cloud.Live()), 3)

		_, err = w.teardown(site.TeardownOptions{Yes: true, Owner: owner})
		w.must(err)
		equal(w, "instances left", len(w.cloud.Live()), 1)
	})
}

func TestTeardownOutlastsACloudsTroubles(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]sim.Fault{
		"throttled":             {Op: sim.OpTerminate, Class: providers.Throttle, Times: 12},
		"failing":               {Op: sim.OpTerminate, Class: providers.Transient, Times: 2},
		"saying yes in vain":    {Op: sim.OpTerminate, Pretend: true, Times: 2},
		"failing to list, once": {Op: sim.OpList, Class: providers.Transient, Times: 1},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(w *world) {
				w.abandon(2)
				w.cloud.Inject(fault)
				_, err := w.teardown(site.TeardownOptions{Yes: true})
				w.must(err)
				equal(w, "instances left", len(w.cloud.Live()), 0)
			})
		})
	}
}

func TestTeardownNeverSaysThatItEndedWhatIsLeft(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]sim.Fault{
		"denied":             {{Op: sim.OpTerminate, Class: providers.Auth}},
		"saying yes in vain": {{Op: sim.OpTerminate, Pretend: true}},
		"denied, and then left out of the listing": {
			{Op: sim.OpTerminate, Class: providers.Auth}, {Op: sim.OpList, Pretend: true, Skip: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(w *world) {
				w.abandon(1)
				for _, f := range faults {
					w.cloud.Inject(f)
				}
				found, err := w.teardown(site.TeardownOptions{Yes: true})
				w.refuses(err, "1 instance could not be ended")
				equal(w, "it is said to be ended", found[0].Ended, false)
			})
		})
	}
}

func TestTeardownEndsWhatItCanSeeAndNamesWhatItCannot(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.addCloud("dark", trial.Google, &trial.Template{ID: "next"}).Inject(sim.Fault{Class: providers.Transient})
		w.abandon(2)
		_, err := w.teardown(site.TeardownOptions{Yes: true})
		w.refuses(err, "provider dark may have instances left")
		equal(w, "instances left", len(w.cloud.Live()), 0)
	})
}
