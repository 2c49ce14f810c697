package site_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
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
	w.keepOwner()
	w.pass(startTime)
}

// keepOwner writes the owner ID into the state folder, as a store on disk does.
func (w *world) keepOwner() {
	w.WriteFile("state/"+store.OwnerFile, w.openStore().Owner())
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

		_, err = w.teardown(site.TeardownOptions{Yes: true})
		w.refuses(err, "cannot be read", "--yes --force")
		equal(w, "instances left", len(w.cloud.Live()), 5)

		found, err = w.teardown(site.TeardownOptions{Yes: true, Force: true})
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
			w.keepOwner()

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

func TestTeardownEndsAnotherOwnersInstancesOnlyByNameAndForce(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.abandon(1)
		production := w.openStore().Owner()
		w.disk = &disk{}
		w.keepOwner()
		for _, force := range []bool{false, true} {
			_, err := w.teardown(site.TeardownOptions{Yes: true, Force: force})
			w.refuses(err, "ebrokerd teardown --conf "+w.Dir+" --yes --owner "+production+" --force")
		}
		w.abandon(2)
		w.pass(bootTime)
		_, err := w.teardown(site.TeardownOptions{Yes: true, Owner: "misspelt"})
		w.refuses(err, `no instance has owner "misspelt"`, production)
		_, err = w.teardown(site.TeardownOptions{Yes: true, Owner: production})
		w.refuses(err, "is not this site", "--yes --owner "+production+" --force")
		equal(w, "instances left", len(w.cloud.Live()), 3)

		_, err = w.teardown(site.TeardownOptions{Yes: true, Force: true})
		w.must(err)
		equal(w, "instances left", len(w.cloud.Live()), 1)
		_, err = w.teardown(site.TeardownOptions{Yes: true, Owner: production, Force: true})
		w.must(err)
		equal(w, "instances left", len(w.cloud.Live()), 0)
	})
}

// fixedScheduler lists what it is told to, and closes and opens hosts by name.
type fixedScheduler struct {
	hosts []scheduler.Host
	// afterClose, if set, is called once hosts have been closed.
	afterClose func()
}

func (s *fixedScheduler) Observe(context.Context) (*scheduler.Observation, error) {
	return &scheduler.Observation{Hosts: slices.Clone(s.hosts)}, nil
}

func (s *fixedScheduler) Act(_ context.Context, verb scheduler.Verb, targets []scheduler.Target) error {
	status := map[scheduler.Verb]scheduler.Status{scheduler.Close: scheduler.Closed, scheduler.Open: scheduler.OK}[verb]
	for i, h := range s.hosts {
		if slices.ContainsFunc(targets, func(t scheduler.Target) bool { return t.Name == h.Name }) {
			s.hosts[i].Status = status
		}
	}
	if verb == scheduler.Close && s.afterClose != nil {
		s.afterClose()
	}
	return nil
}

func TestTeardownEndsOnlyWhatIsShownClosedAndEmpty(t *testing.T) {
	t.Parallel()
	foreign := func(name string) string { return site.Label(name) + ".hpc.example" }
	for name, c := range map[string]struct {
		// spoil changes a scheduler that lists two idle hosts truly.
		spoil   func(*fixedScheduler)
		refusal string
	}{
		"idle": {func(*fixedScheduler) {}, ""},
		"idle, in a foreign domain": {func(s *fixedScheduler) {
			s.hosts[0] = scheduler.Host{Name: foreign(s.hosts[0].Name), Status: scheduler.OK}
		}, ""},
		"busy, in a foreign domain": {func(s *fixedScheduler) {
			s.hosts[0] = scheduler.Host{Name: foreign(s.hosts[0].Name), Status: scheduler.OK, Jobs: 1}
		}, "shows jobs on 1 instance"},
		"busy, with an unknown ID": {func(s *fixedScheduler) { s.hosts[0].InstanceID, s.hosts[0].Jobs = "i-image", 1 }, "shows jobs on 1 instance"},
		"busy, with a shared ID": {func(s *fixedScheduler) {
			s.hosts[0].InstanceID, s.hosts[0].Jobs = s.hosts[1].InstanceID, 1
		}, "shows jobs on 2 instances"},
		"listed only by the ID that another host reports": {func(s *fixedScheduler) {
			s.hosts[0].InstanceID, s.hosts = s.hosts[1].InstanceID, s.hosts[:1]
		}, "surely the same as 2 instances"},
		"unreachable, and shown empty": {func(s *fixedScheduler) { s.hosts[0].Status = scheduler.Unavailable }, "cannot reach 1 instance"},
		"an empty list":                {func(s *fixedScheduler) { s.hosts = nil }, "does not list 2 instances"},
		"a close in vain":              {func(s *fixedScheduler) { s.afterClose = func() { s.hosts[0].Status = scheduler.OK } }, "has not closed 1 instance"},
		"a job just before the close":  {func(s *fixedScheduler) { s.afterClose = func() { s.hosts[0].Jobs = 1 } }, "shows jobs on 1 instance"},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(w *world) {
				batch := w.abandonIdle(2)
				c.spoil(batch)
				err := w.teardownOn(batch)
				if c.refusal == "" {
					w.must(err)
					equal(w, "instances left, and the first host", []string{fmt.Sprint(len(w.cloud.Live())), string(batch.hosts[0].Status)}, []string{"0", "closed"})
					return
				}
				w.refuses(err, c.refusal, "ebrokerd teardown --conf ", w.Dir, " --yes --force")
				equal(w, "instances left", len(w.cloud.Live()), 2)
				for _, h := range batch.hosts {
					equal(w, h.Name+" is left closed", h.Status == scheduler.Closed, false)
				}
			})
		})
	}
}

// abandonIdle is abandon, with a scheduler that lists the hosts as idle.
func (w *world) abandonIdle(hosts int) *fixedScheduler {
	w.abandon(hosts)
	batch := &fixedScheduler{}
	for _, m := range w.cloud.Live() {
		batch.hosts = append(batch.hosts, scheduler.Host{Name: m.Name, InstanceID: m.ID, Status: scheduler.OK})
	}
	return batch
}

func (w *world) teardownOn(batch scheduler.Scheduler) error {
	s, cfg := w.open()
	s.Simulation.Scheduler = batch
	_, err := s.Teardown(w.Context(), cfg, site.TeardownOptions{Yes: true})
	w.pass(endTime)
	return err
}

func TestTeardownLooksAgainBeforeItRepeats(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		batch := w.abandonIdle(1)
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Throttle, RetryAfter: time.Second})
		w.refuses(w.teardownOn(&reopened{batch, mend, 0}), "shows jobs on 1 instance")
		equal(w, "instances left", len(w.cloud.Live()), 1)
	})
}

// reopened gives its first host a job once it has been seen closed, and then calls mend.
type reopened struct {
	*fixedScheduler
	mend  func()
	looks int
}

func (s *reopened) Observe(ctx context.Context) (*scheduler.Observation, error) {
	s.looks++
	if s.looks > 2 {
		s.hosts[0].Status, s.hosts[0].Jobs = scheduler.OK, 1
		s.mend()
	}
	return s.fixedScheduler.Observe(ctx)
}

func TestTeardownTakesNoOtherAccountsWordThatInstancesAreGone(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		batch := w.abandonIdle(1)
		batch.afterClose = func() { w.cloud.UseOtherAccount() }
		w.refuses(w.teardownOn(batch), "may have instances left")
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
				_, err := w.teardown(site.TeardownOptions{Yes: true, Force: true})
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
				found, err := w.teardown(site.TeardownOptions{Yes: true, Force: true})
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
		_, err := w.teardown(site.TeardownOptions{Yes: true, Force: true})
		w.refuses(err, "provider dark may have instances left")
		equal(w, "instances left", len(w.cloud.Live()), 0)
	})
}

func TestTeardownNoticesThatTheStoresHostsAreInAnotherAccount(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		batch := w.abandonIdle(1)
		file, err := bolt.OpenFile(filepath.Join(w.Dir, "state", bolt.File))
		w.must(err)
		_, err = store.Copy(w.Context(), w.disk, file, false)
		w.must(errors.Join(err, file.Close()))
		w.cloud.UseOtherAccount()
		w.refuses(w.teardownOn(batch), "may have instances left")
	})
}
