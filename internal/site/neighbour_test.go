package site_test

import (
	"context"
	"slices"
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

// addNeighbour runs a second daemon on the same files and account, with its own
// store and queue, and in a network that has the same addresses as ours.
func (w *world) addNeighbour() *queue.Queue {
	w.cloud.OverlapNetworks(func(r sim.Request) string { return r.Tags[providers.TagOwner] })
	theirs := queue.New(queue.Options{HideIDs: true})
	theirs.Attach(w.cloud.Cloud, w.boot)
	s, cfg := w.open()
	s.Simulation.Scheduler = theirs
	kept, err := store.Open(w.Context(), &store.Memory{}, "theirs")
	w.must(err)
	other, err := broker.New(broker.Options{Config: cfg, Site: s, Store: kept, Log: s.Log})
	w.must(err)
	ended := make(chan error)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- other.Run(ctx) }()
	w.Cleanup(func() { stop(); w.must(<-ended) })
	return theirs
}

// labels are all that a scheduler with no instance IDs knows its hosts by.
func labels(w *world, q *queue.Queue) (list []string) {
	o, err := q.Observe(w.Context())
	w.must(err)
	for _, h := range o.Hosts {
		list = append(list, h.Name+" at "+h.Address)
	}
	slices.Sort(list)
	return list
}

func TestTwoSitesWithOneNameOneAccountAndOverlappingSubnetsLeaveEachOtherAlone(t *testing.T) {
	story := func(prefix string) func(*world) {
		return func(w *world) {
			w.useQueue(queue.Options{HideIDs: true})
			w.Settings["EBROKERD_HOST_PREFIX"], w.mayLose = prefix, 1
			theirs := w.addNeighbour()
			theyRun := func(runTime time.Duration) {
				w.must(theirs.Submit(queue.Job{Job: scheduler.Job{ID: "theirs", Count: 3, Slots: 4, SlotsPerHost: 4}, RunTime: runTime}))
			}
			allAreTwins := func() {
				w.Helper()
				w.within(5*time.Minute, "each site has three jobs running", func() bool { return w.running(3)() && theirs.Counts().Running == 3 })
				equal(w, "our hosts, beside theirs", labels(w, w.queue), labels(w, theirs))
				equal(w, "instances alive", len(w.cloud.Live()), 6)
			}

			// Ours fall idle and go, while their twins work.
			theyRun(40 * time.Minute)
			w.pass(3 * time.Minute)
			theirHosts := ids(w.cloud.Live())
			w.work(3, 5*time.Minute)
			allAreTwins()
			w.within(15*time.Minute, "our hosts are returned", w.showing(3, "done"))
			equal(w, "the instances left", ids(w.cloud.Live()), theirHosts)

			// One of ours dies unseen, and its twin must not pass for it.
			w.submit(3, time.Hour)
			allAreTwins()
			w.stop()
			w.cloud.Delete(w.cloud.Live()[3].ID)
			w.pass(time.Minute)
			w.restart()
			allAreTwins()

			// Theirs fall idle and go, while ours work.
			ourHosts := ids(w.cloud.Live()[3:])
			w.within(40*time.Minute, "their hosts are returned", func() bool { return len(labels(w, theirs)) == 0 })
			w.pass(time.Minute)
			equal(w, "the instances left", ids(w.cloud.Live()), ourHosts)

			theyRun(time.Hour)
			allAreTwins()
			w.steer(api.Steering{Verb: api.Return, All: true})
			w.windsDown(2 * time.Hour)
			equal(w, "their jobs", theirs.Counts(), queue.Counts{Submitted: 6, Finished: 6})
			equal(w, "our jobs requeued", w.queue.Counts().Requeued, 1)
			equal(w, "instances made", w.cloud.Created(), 13)
		}
	}
	t.Parallel()
	t.Run("with a prefix", func(t *testing.T) { onEveryCloud(t, story("cloud")) })
	// The other clouds' names are ours to choose, and are never the same.
	t.Run("with EC2's names", func(t *testing.T) { on(t, trial.AWS, story("")) })
}
