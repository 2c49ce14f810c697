package site_test

import (
	"context"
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
	"github.com/ebroker-project/ebroker/mqtt"
	"github.com/ebroker-project/ebroker/providers"
)

// In these stories the scheduler is silent or wrong, and no job may be ended on a guess.

// pollSeldom has the daemon poll seldom, so that a story of hours is quick.
func (w *world) pollSeldom() {
	w.Settings["LSB_RC_UPDATE_INTERVAL"], w.Settings["LSB_RC_QUERY_INTERVAL"] = "30", "120"
}

// withCode gives the errors that have a code.
func (w *world) withCode(code string) []mqtt.Error {
	return slices.DeleteFunc(w.errors(""), func(e mqtt.Error) bool { return e.Code != code })
}

// wantReportedAsKept checks that a host has been reported again and again, with the command that would end it.
func (w *world) wantReportedAsKept(code string, machines ...sim.Machine) {
	w.Helper()
	for _, m := range machines {
		reports := slices.DeleteFunc(w.withCode(code), func(e mqtt.Error) bool {
			return !strings.HasSuffix(e.Message, "ebadmin rc return --force "+m.ID)
		})
		between(w, "reports of "+m.ID, len(reports), 3, 12)
	}
}

func (w *world) wantUnharmed(jobs int) {
	w.Helper()
	counts := w.queue.Counts()
	equal(w, "jobs running, requeued and lost", [3]int{counts.Running, counts.Requeued, counts.Lost}, [3]int{jobs, 0, 0})
}

// unlist has the scheduler's lists lack some hosts, and show some jobs as pending.
func (w *world) unlist(machines []sim.Machine, pending ...scheduler.Job) {
	w.batch.distortWith(func(o *scheduler.Observation) {
		o.Hosts = slices.DeleteFunc(o.Hosts, func(h scheduler.Host) bool {
			return slices.ContainsFunc(machines, func(m sim.Machine) bool { return m.ID == h.InstanceID })
		})
		o.Jobs = scheduler.List(append(o.Jobs.Unpack(), pending...)...)
	})
}

func TestAHostThatJoinsUnderAnotherDomainKeepsItsJob(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.pollSeldom()
		w.useQueue(queue.Options{HideIDs: true})
		w.batch.disguise = func(t *scheduler.Target) {
			label, _, _ := strings.Cut(t.Name, ".")
			t.Name, t.Address = label+".hpc.example", ""
		}
		host := w.work(1, 30*time.Minute)[0]
		w.pass(2 * hostTimeout)
		w.wantUnharmed(1)
		if strings.Contains(w.host(host).Name, ".hpc.example") && w.cloud.Kind == trial.AWS {
			w.mentions("the mismatch", w.theError(faults.ClassScheduler).Message, ".hpc.example is taken for instance "+host.ID)
		}
		equal(w, "its state", w.host(host).State, "allocated")
		w.windsDown(30 * time.Minute)
		equal(w, "hosts closed", w.batch.count(scheduler.Close), 1)
	})
}

func TestHostsThatShareAnInstanceIDKeepTheirJobs(t *testing.T) {
	story := func(id func(*world) string) func(*world) {
		return func(w *world) {
			w.pollSeldom()
			w.useQueue(queue.Options{HideIDs: true})
			w.batch.distortWith(func(o *scheduler.Observation) {
				for i := range o.Hosts {
					o.Hosts[i].InstanceID = id(w)
				}
			})
			w.work(2, 30*time.Minute)
			w.pass(2 * hostTimeout)
			w.wantUnharmed(2)
			equal(w, "the hosts", w.states(), counts{"allocated": 2})
			w.mentions("the mismatch", w.theError(faults.ClassScheduler).Message, "with the instance ID "+id(w))
			w.windsDown(30 * time.Minute)
			equal(w, "hosts closed", w.batch.count(scheduler.Close), 2)
		}
	}
	t.Parallel()
	t.Run("one's own", func(t *testing.T) {
		onEveryProvider(t, story(func(w *world) string { return w.cloud.Machines(nil)[0].ID }))
	})
	t.Run("the image's", func(t *testing.T) { onEveryProvider(t, story(func(*world) string { return "i-image" })) })
}

func TestAnEmptyListEndsNoHostThatWasFoundByItsTags(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.pollSeldom()
		hosts := w.work(6, 4*time.Hour)
		w.forgetRecords()
		w.unlist(hosts)
		w.restart()
		w.pass(90 * time.Minute)
		w.steer(api.Steering{Verb: api.Return, Hosts: []string{hosts[0].ID}})
		w.pass(time.Hour)
		w.wantUnharmed(6)
		w.wantReportedAsKept("HostUnlisted", hosts...)

		// That the list comes back bit by bit proves nothing about the rest.
		w.unlist(hosts[:5])
		w.pass(5 * time.Minute)
		w.unlist(nil)
		w.windsDown(2 * time.Hour)
		equal(w, "jobs finished", w.queue.Counts().Finished, 6)
	})
}

func TestBusyHostsThatTheSchedulerHasLostAreKept(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.pollSeldom()
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"] = "10:20"
		hosts := w.work(10, 3*time.Hour)
		w.pass(time.Minute)
		w.unlist(hosts[:4])
		w.pass(45 * time.Minute)
		w.restart()
		w.pass(45 * time.Minute)
		w.wantUnharmed(10)
		w.wantReportedAsKept("HostUnlisted", hosts[:4]...)

		w.steer(api.Steering{Verb: api.Return, Hosts: []string{hosts[0].ID}, Force: true})
		w.within(3*time.Minute, "the command ends it", w.ended(hosts[0]))
	})
}

func TestLostHostsAreAdmittedAgainAndAreNoRoom(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.pollSeldom()
		hosts := w.work(2, 3*time.Hour)
		w.pass(time.Minute)
		w.unlist(hosts, scheduler.Job{ID: "again", Queue: "normal", Count: 2, Slots: 4, SlotsPerHost: 4})
		w.pass(40 * time.Second)
		equal(w, "instances made", w.cloud.Created(), 4)
		between(w, "hosts admitted", w.batch.count(scheduler.Admit), 4, 8)
		w.pass(time.Minute)
		between(w, "hosts admitted, and admitted again", w.batch.count(scheduler.Admit), 6, 12)
		equal(w, "errors about the link", len(w.errors(faults.ClassLink)), 0)
	})
}

func TestAnEmptyHostThatTheSchedulerHasLostGoesOnceOthersAreListed(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"] = "5:15"
		host := w.work(1, time.Minute)[0]
		w.pass(2 * time.Minute)
		w.unlist([]sim.Machine{host})
		w.setReachable(false, host)
		w.pass(time.Hour)
		equal(w, "it is alive while no host is listed", w.alive(host), true)
		w.submit(1, time.Hour)
		w.within(20*time.Minute, "it is ended", w.ended(host))
		equal(w, "hosts closed", w.batch.count(scheduler.Close), 1)
	})
}

func TestTheDefaultHardLimitNeedsTheCloudsWordToo(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		hosts := w.work(4, day)
		w.setReachable(false, hosts[0])
		w.cloud.ScheduleMaintenance(hosts[0].ID, time.Now().Add(day))
		w.pass(3 * time.Hour)
		w.wantUnharmed(4)
		w.wantReportedAsKept("HostAbnormal", hosts[0])

		w.cloud.Impair(hosts[0].ID)
		w.within(10*time.Minute, "it is ended", w.ended(hosts[0]))
		equal(w, "jobs requeued", w.queue.Counts().Requeued, 1)
	})
}

func TestReturningSomeCutOffHostsDoesNotMendTheLink(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.pollSeldom()
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"], w.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "5:15", "0"
		w.work(6, 3*time.Hour)
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 2})
		w.within(5*time.Minute, "two idle hosts join", w.showing(8, "allocated"))
		cutOff := w.cloud.Live()[4:]
		w.setReachable(false, cutOff...)
		w.pass(30 * time.Minute)
		w.restart()
		w.pass(30 * time.Minute)
		equal(w, "instances alive", len(w.cloud.Live()), 6)
		w.mentions("the template's hold", w.template("small").HeldBecause, "link")

		// A trial host that joins on the near side lets buying go on, and says nothing about the others.
		w.submit(1, time.Hour)
		w.pass(40 * time.Minute)
		w.wantUnharmed(7)
		equal(w, "the template's hold", w.template("small").HeldBecause, "")

		w.setReachable(true, cutOff[0])
		w.within(20*time.Minute, "once the link is back, the site's limit ends the other", w.ended(cutOff[1]))
	})
}

func TestALinkWithNoHostLeftIsTriedWithOneHostForEachDelay(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		w.Settings["LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"] = "2"
		down := false
		w.boot = func(sim.Machine) time.Duration {
			return map[bool]time.Duration{false: bootTime, true: queue.Never}[down]
		}
		hosts := w.work(3, time.Minute)
		w.pass(2 * time.Minute)
		down = true
		w.setReachable(false, hosts...)
		w.within(10*time.Minute, "the empty hosts are gone", w.showing(3, "done"))
		w.submit(5, time.Minute)
		w.pass(4 * requestDelay)
		equal(w, "trial hosts", w.cloud.Created()-3, 4)

		down = false
		w.within(requestDelay+5*time.Minute, "the jobs run", func() bool { return w.queue.Counts().Finished == 8 })
	})
}

func TestImpairedHostsSayNothingAboutTheLink(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		hosts := w.work(2, day)
		w.setReachable(false, hosts...)
		w.pass(3 * time.Minute) // the cloud is slower to notice than the scheduler
		for _, m := range hosts {
			w.cloud.Impair(m.ID)
		}
		w.pass(5 * time.Minute)
		w.submit(1, day)
		w.within(3*time.Minute, "a new job runs", w.running(3))
		w.within(time.Hour, "both are ended at the hard limit", func() bool { return w.ended(hosts[0])() && w.ended(hosts[1])() })
		w.within(5*time.Minute, "their jobs run again", w.running(3))
	})
}

func TestEachRepeatOfATerminateNeedsAFreshObservation(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.Settings["LSB_RC_UPDATE_INTERVAL"] = "5m"
		w.start()
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 1})
		w.within(10*time.Minute, "a host joins", w.showing(1, "allocated"))
		host := w.cloud.Live()[0]
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Transient})
		w.steer(api.Steering{Verb: api.Return, All: true})
		w.pass(20 * time.Second)

		w.must(w.queue.Act(context.Background(), scheduler.Open, []scheduler.Target{{InstanceID: host.ID}}))
		w.submit(1, 20*time.Minute)
		mend()
		w.pass(15 * time.Minute)
		w.wantUnharmed(1)
		w.windsDown(20 * time.Minute)
		equal(w, "instances made", w.cloud.Created(), 1)
	})
}

func TestTimeInWhichTheDaemonDidNotRunCountsTowardsNoLimit(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		idle := w.work(1, time.Minute)[0]
		w.boot = neverJoins
		w.submitJob(scheduler.Job{Account: "another"}, time.Minute)
		w.pass(2 * time.Minute)
		booting := w.cloud.Live()[1]
		for range 2 {
			w.stop()
			w.pass(time.Hour)
			w.restart()
			w.pass(time.Minute)
			equal(w, "the hosts", w.states(), counts{"allocated": 1, "booting": 1})
		}
		w.within(idleTime-time.Minute, "the idle one goes when it has been watched for long enough", w.ended(idle))
		w.within(hostTimeout-4*time.Minute, "and so does the other", w.ended(booting))
	})
}

func TestAHostThatCouldHaveJoinedWhileTheDaemonWasAwayIsKept(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.pollSeldom()
		w.start()
		w.submit(1, 3*time.Hour)
		w.within(2*time.Minute, "it is admitted", func() bool { return w.batch.count(scheduler.Admit) == 1 })
		w.stop()
		w.pass(20 * time.Minute)
		w.unlist(w.cloud.Live())
		w.restart()
		w.pass(time.Hour)
		w.wantUnharmed(1)
		w.wantReportedAsKept("HostUnlisted", w.cloud.Live()...)

		// The host is the last witness: it shuts itself down, and is then deleted.
		w.mayLose = 1
		host := w.cloud.Live()[0]
		w.cloud.Stop(host.ID)
		w.within(5*time.Minute, "it is deleted", w.ended(host))
	})
}

// Grid Engine and some LSFs list a host as soon as it is admitted.
func TestAnEntryThatOurOwnAdmissionMadeProvesNothing(t *testing.T) {
	story := func(storeLost bool) func(*world) {
		return func(w *world) {
			w.pollSeldom()
			host := w.work(1, 3*time.Hour)[0]
			w.pass(time.Minute)
			if storeLost {
				w.forgetRecords()
			}
			w.batch.distortWith(func(o *scheduler.Observation) {
				o.Hosts[0].Status, o.Hosts[0].Jobs, o.Hosts[0].UsedSlots = scheduler.Unavailable, 0, 0
				if w.batch.count(scheduler.Admit) == 1 {
					o.Hosts = nil
				}
			})
			w.restart()
			w.pass(2 * time.Hour)
			w.wantUnharmed(1)
			w.wantReportedAsKept("HostUnlisted", host)
		}
	}
	t.Parallel()
	t.Run("admitted again", func(t *testing.T) { onEveryCloud(t, story(false)) })
	t.Run("adopted", func(t *testing.T) { onEveryCloud(t, story(true)) })
}
