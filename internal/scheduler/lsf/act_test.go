package lsf

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// targets have the instance ID "i-" and their name.
func targets(names ...string) (list []scheduler.Target) {
	for _, name := range names {
		list = append(list, scheduler.Target{Name: name, InstanceID: "i-" + name})
	}
	return list
}

func failsFor(t *testing.T, err error, ids ...string) {
	t.Helper()
	partial, ok := errors.AsType[*scheduler.PartialError](err)
	if !ok {
		t.Fatalf("the error is %v, and should name %v", err, ids)
	}
	equal(t, partial.InstanceIDs, ids)
}

func (f *fake) statuses() (list []string) {
	f.with(func() {
		for _, j := range f.jobs {
			list = append(list, j.status)
		}
	})
	return list
}

func TestOnlyWhatIsOursIsClosedAndOpened(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(
			&fakeHost{name: "a", id: "I-A"}, &fakeHost{name: "nameless"}, &fakeHost{name: "byPath", id: "/subscriptions/s/vm"},
			&fakeHost{name: "theirs", id: "i-theirs", closed: true, comment: "disk repair"},
			&fakeHost{name: "wrong", id: "i-a"}, &fakeHost{name: "far.example"}, &fakeHost{name: "twin", id: "i-unknown"},
		)
		c, all := open(testConfig()), targets("a", "nameless", "byPath", "theirs", "wrong", "far.internal", "unknown")
		for _, verb := range []scheduler.Verb{scheduler.Close, scheduler.Close, scheduler.Open, scheduler.Open} {
			check(t, c.Act(t.Context(), verb, all))
		}
		equal(t, f.changes(), []string{
			"badmin hclose -C ebroker:draining a nameless byPath wrong far.example",
			"badmin hopen -C ebroker:reopened a nameless byPath wrong far.example",
		})
	})
}

func TestAThousandHostsTakeAHandfulOfCommands(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		var names []string
		for i := range 1000 {
			names = append(names, fmt.Sprint("host", i))
			f.addHosts(&fakeHost{name: names[i], id: "i-" + names[i]})
		}
		c := open(testConfig())
		for _, verb := range []scheduler.Verb{scheduler.Close, scheduler.Open} {
			if n := f.counted(func() { check(t, c.Act(t.Context(), verb, targets(names...))) }); n > 5 {
				t.Errorf("to %s takes %d commands", verb, n)
			}
			f.with(func() { equal(t, f.hosts[1000].closed, verb == scheduler.Close) })
		}
	})
}

func TestANameIsNeverAnOptionOrAll(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		names := []string{"all", "ALL", "-f", "a;reboot", "$(id)", "myhostname", "a*"}
		var ids []string
		for _, name := range names {
			ids = append(ids, "i-"+name)
			f.addHosts(&fakeHost{name: name, status: "unavail", comment: closeMark})
		}
		c := open(testConfig())
		for _, verb := range []scheduler.Verb{scheduler.Admit, scheduler.Close, scheduler.Open, scheduler.Requeue, scheduler.Remove} {
			failsFor(t, c.Act(t.Context(), verb, targets(names...)), ids...)
			check(t, c.Act(t.Context(), verb, nil))
		}
		check(t, c.Act(t.Context(), scheduler.Close, targets("", "two words")))
		equal(t, f.changes(), nil)
	})
	for _, id := range []string{"0", "00[1]", "-r", "all", "", "1[-1]", "1 2"} {
		if new(job).identify(id) {
			t.Errorf("%q is taken for a job", id)
		}
	}
}

func TestAClosureIsBelievedOnlyWhenSeen(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(&fakeHost{name: "a"}, &fakeHost{name: "down", status: "unavail"})
		c := open(testConfig())
		f.can("badmin", reply{Stderr: "User permission denied"})
		failsFor(t, c.Act(t.Context(), scheduler.Close, targets("a")), "i-a")
		f.can("badmin", refusal("User permission denied"))
		err := c.Act(t.Context(), scheduler.Close, targets("a", "down"))
		failsFor(t, err, "i-a", "i-down")
		fails(t, err, "User permission denied")

		f.with(func() { clear(f.canned) })
		check(t, c.Act(t.Context(), scheduler.Close, targets("a", "down")))
		failsFor(t, c.Act(t.Context(), scheduler.Open, targets("a", "down")), "i-down")
	})
}

func TestAdmissionLiftsTheClosureOfAnEarlierHost(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		h := &fakeHost{name: "a", id: "i-earlier", status: "unavail", closed: true, comment: `"` + closeMark + `"`}
		f.addHosts(h)
		c, joining := open(testConfig()), []scheduler.Target{{Name: "a.example.com", InstanceID: "i-new"}}
		failsFor(t, c.Act(t.Context(), scheduler.Admit, joining), "i-new")
		f.with(func() { h.status = "" })
		fails(t, c.Act(t.Context(), scheduler.Admit, joining), "still has instance i-earlier")
		f.with(func() { h.id = "i-new" })
		check(t, c.Act(t.Context(), scheduler.Admit, joining))
		f.with(func() { equal(t, h.closed, false) })
	})
}

func TestClassicHostsAreAddedAndRemovedByCommand(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		cfg := testConfig()
		c, a := open(cfg), targets("a")
		a[0].Template = cfg.Templates[1]
		for _, verb := range []scheduler.Verb{scheduler.Admit, scheduler.Admit, scheduler.Remove, scheduler.Remove} {
			check(t, c.Act(t.Context(), verb, a))
		}
		var want []string
		if f.classic {
			want = []string{"lsaddhost -t linux -m IntelI5 -R awshost a", "lsrmhost a"}
		}
		equal(t, f.changes(), want)
	})
}

func TestAHostIsAddedAgainWhileBhostsStillShowsTheLast(t *testing.T) {
	f := newFake(t, true)
	f.can("bhosts -w", reply{Stdout: "HOST_NAME STATUS MAX NJOBS RSV\na ok 1 0 0\n"})
	check(t, open(testConfig()).Act(t.Context(), scheduler.Admit, targets("a")))
	equal(t, f.changes(), []string{"lsaddhost -t linux -m IntelI5 a"})
}

func TestAnEarlierHostWithNoIDIsReplaced(t *testing.T) {
	f := newFake(t, true)
	f.addHosts(&fakeHost{name: "a", closed: true, comment: closeMark}, &fakeHost{name: "static", closed: true, comment: closeMark})
	f.can("lsrmhost static", refusal("ls_rmhost: Bad arguments"))
	c := open(testConfig())
	failsFor(t, c.Act(t.Context(), scheduler.Admit, targets("a", "static")), "i-a")
	check(t, c.Act(t.Context(), scheduler.Admit, targets("a")))
	equal(t, f.changes(), []string{"lsrmhost a", "lsrmhost static", "badmin hopen -C ebroker:reopened static", "lsaddhost -t linux -m IntelI5 a"})
}

func TestRemovalLosesNoJob(t *testing.T) {
	f := newFake(t, true)
	f.addHosts(&fakeHost{name: "alive", slots: 1}, &fakeHost{name: "busy", closed: true}, &fakeHost{name: "gone", status: "unavail"})
	f.submit(&fakeJob{host: "busy"}, &fakeJob{host: "gone", status: "UNKWN"})
	failsFor(t, open(testConfig()).Act(t.Context(), scheduler.Remove, targets("alive", "busy", "gone")), "i-alive", "i-busy")
	equal(t, f.changes(), []string{"bkill -r 2", "brequeue -e 2", "lsrmhost gone"})
	equal(t, f.statuses(), []string{"RUN", "PEND"})
}

func TestRequeueFollowsTheReclaimAction(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		cfg := testConfig()
		cfg.Queues = []config.Queue{{Name: "once", Reclaim: config.Terminate}}
		cfg.Applications = []config.Application{{Name: "again", Reclaim: config.Requeue}, {Name: "once", Reclaim: config.Terminate}}
		f.addHosts(&fakeHost{name: "a", closed: true}, &fakeHost{name: "ab"})
		f.submit(
			&fakeJob{host: "a", index: 3}, &fakeJob{id: 1, host: "ab", index: 4}, &fakeJob{host: "a", status: "USUSP"},
			&fakeJob{host: "a", queue: "once"}, &fakeJob{host: "a", queue: "once", app: "again"}, &fakeJob{host: "a", app: "once"}, &fakeJob{},
		)
		c := open(cfg)
		for range 2 {
			check(t, c.Act(t.Context(), scheduler.Requeue, targets("a", "unknown")))
		}
		equal(t, f.changes(), []string{"brequeue 1[3] 3 5", "bkill 4 6"})
		equal(t, f.statuses(), []string{"PEND", "RUN", "PEND", "EXIT", "PEND", "EXIT", "PEND"})
	})
}

func TestJobsComeBackFromADeadHost(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(&fakeHost{name: "noticed", dead: true, status: "unavail"}, &fakeHost{name: "unnoticed", dead: true})
		f.submit(&fakeJob{host: "noticed", status: "UNKWN"}, &fakeJob{host: "unnoticed"})
		c, hosts := open(testConfig()), targets("noticed", "unnoticed")

		// An action that fails after ending the jobs leaves them to the next.
		f.can("brequeue -e", refusal("batch system daemon not responding"))
		failsFor(t, c.Act(t.Context(), scheduler.Requeue, hosts), "i-noticed", "i-unnoticed")
		equal(t, f.statuses(), []string{"EXIT", "EXIT"})
		f.with(func() { clear(f.canned) })
		check(t, c.Act(t.Context(), scheduler.Requeue, hosts))
		equal(t, f.statuses(), []string{"PEND", "PEND"})
	})
}

func TestRequeueFailsWhileAJobStays(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a"}, &fakeHost{name: "b"})
	f.submit(&fakeJob{host: "a"})
	f.can("brequeue", reply{})
	err := open(testConfig()).Act(t.Context(), scheduler.Requeue, targets("a", "b"))
	failsFor(t, err, "i-a")
	fails(t, err, "job 1 has not left it")
	equal(t, f.changes(), []string{"brequeue 1"})
}

func TestAJobThatFinishesMeanwhileIsLetGo(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a"})
	f.submit(&fakeJob{status: "DONE"})
	c := open(testConfig())
	c.leavingJobs.keep(map[string]*leavingJob{"1": {from: targets("a")[0]}})
	check(t, c.Act(t.Context(), scheduler.Requeue, targets("a")))
	equal(t, f.statuses(), []string{"DONE"})
}

func TestAJobThatIsNotRerunnableRunsOnce(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		h := &fakeHost{name: "a", closed: true}
		f.addHosts(h)
		f.submit(&fakeJob{host: "a", once: true}, &fakeJob{host: "a", once: true, index: 2}, &fakeJob{host: "a", interactive: true}, &fakeJob{host: "a"})
		c := open(testConfig())
		check(t, c.Act(t.Context(), scheduler.Requeue, targets("a")))
		equal(t, f.statuses(), []string{"RUN", "RUN", "RUN", "PEND"})

		f.with(func() {
			h.dead, h.status = true, "unavail"
			f.jobs[0].status, f.jobs[2].status = "UNKWN", "UNKWN"
		})
		check(t, c.Act(t.Context(), scheduler.Remove, targets("a")))
		equal(t, f.statuses(), []string{"EXIT", "EXIT", "EXIT", "PEND"})
		equal(t, f.changes()[:3], []string{"brequeue 4", "bkill 2[2]", "bkill -r 1 3"})
	})
}

func TestNoJobIsTouchedUntilItIsKnownToBeRerunnable(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", status: "unavail"})
	f.submit(&fakeJob{host: "a", status: "UNKWN"})
	f.can("bjobs -UF", reply{Stdout: "Job <1>, User <alice>\n"})
	fails(t, open(testConfig()).Act(t.Context(), scheduler.Requeue, targets("a")), "does not show job 1")
	equal(t, f.changes(), nil)
}

func TestASecondAdmissionKeepsAClosure(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(&fakeHost{name: "a"}, &fakeHost{name: "busy", id: "i-busy", closed: true, comment: closeMark})
		f.submit(&fakeJob{host: "busy"})
		c := open(testConfig())
		check(t, c.Act(t.Context(), scheduler.Close, targets("a")))
		check(t, c.Act(t.Context(), scheduler.Admit, targets("a", "busy")))
		equal(t, f.changes(), []string{"badmin hclose -C ebroker:draining a"})
	})
}

func TestHostsThatShareAnIDEachReportIt(t *testing.T) {
	ids, err := readInstanceIDs(reader("RESOURCE VALUE LOCATION\ninstanceID i-1 a b\n"))
	check(t, err)
	equal(t, ids, map[string]string{"a": "i-1", "b": "i-1"})
}
