package lsf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestOnlyALastingClosureIsClosed(t *testing.T) {
	for want, words := range map[scheduler.Status]string{
		scheduler.OK:          "ok closed_Full closed_Excl closed_Busy closed_Wind closed_Lock closed_EGO closed closed_New",
		scheduler.Closed:      "closed_Adm CLOSED_ADM closed_RC",
		scheduler.Unavailable: "unavail unreach unlicensed closed_LIM",
	} {
		for word := range strings.FieldsSeq(words) {
			if got := statusOf(word); got != want {
				t.Errorf("%s is %s, want %s", word, got, want)
			}
		}
	}
}

func TestHosts(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(
			&fakeHost{name: "Full", id: "i-1", slots: 4}, &fakeHost{name: "alone", id: "i-2", slots: 4, status: "closed_Excl"},
			&fakeHost{name: "shut", slots: 4, closed: true}, &fakeHost{name: "lost_and_found"},
		)
		f.submit(
			&fakeJob{host: "Full", slots: 3, resreq: "rusage[mem=100/task:ngpus_physical=2]"},
			&fakeJob{host: "Full", status: "SSUSP", resreq: "rusage[mem=50]"},
			&fakeJob{host: "alone", exclusive: true, resreq: "2*{mem>1} + 1*{mem>2}"},
		)
		mem := new(15872)
		o := observe(t, testConfig())
		equal(t, o.Hosts[1:], []scheduler.Host{
			{Name: "Full", InstanceID: "i-1", Status: "ok", Detail: "closed_Full", Slots: 4, UsedSlots: 4, Jobs: 2, MemMB: mem, UsedMemMB: new(350), UsedGPUs: new(2)},
			{Name: "alone", InstanceID: "i-2", Status: "ok", Detail: "closed_Excl", Slots: 4, UsedSlots: 1, Jobs: 1, Exclusive: true, MemMB: mem},
			{Name: "shut", Status: "closed", Detail: "closed_Adm", Reason: "closed_Adm", Slots: 4, MemMB: mem, UsedMemMB: new(0), UsedGPUs: new(0)},
		}, butServes)
		equal(t, o.Jobs.Len(), 0)
	})
}

func TestAHostIsAsBusyAsEitherCommandShows(t *testing.T) {
	f := newFake(t, true)
	f.can("bhosts -w", reply{Stdout: "HOST_NAME STATUS MAX NJOBS RSV\nhidden ok 4 2 0\nlate ok 4 0 0\nreserved ok 4 3 3\n"})
	f.submit(&fakeJob{host: "late"})
	var got []string
	for _, h := range observe(t, testConfig()).Hosts {
		got = append(got, fmt.Sprint(h.Name, " ", h.Jobs, h.UsedSlots, h.UsedMemMB != nil))
	}
	equal(t, got, []string{"hidden 1 2 false", "late 1 1 true", "reserved 0 0 true"})
}

func TestAHostThatHasNeverAnsweredHasNotJoined(t *testing.T) {
	f := newFake(t, true)
	f.addHosts(&fakeHost{name: "added", slots: 1}, &fakeHost{name: "working", slots: 1})
	f.submit(&fakeJob{host: "working"})
	f.can("lshosts -w", reply{Stdout: "HOST_NAME type model maxmem\nadded linux IntelI5 -\nworking linux IntelI5 -\n"})
	hosts := observe(t, testConfig()).Hosts
	equal(t, []scheduler.Status{hosts[1].Status, hosts[2].Status}, []scheduler.Status{scheduler.Unavailable, scheduler.OK})
}

func TestAnObservationTakesAFixedNumberOfCommands(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		c := open(testConfig())
		commands := func() int {
			return f.counted(func() {
				_, err := c.Observe(t.Context())
				check(t, err)
			})
		}
		commands() // settles the form
		equal(t, commands(), 4)
		for id := range 300 {
			f.submit(array(fakeJob{id: id + 1, user: fmt.Sprint("u", id), resreq: fmt.Sprintf("rusage[lic%d=1]", id)}, 1, 2, 1)...)
		}
		equal(t, commands(), 9)
	})
}

func TestAFaultyCommandFailsTheObservationUnlessItOnlyRefinesDemand(t *testing.T) {
	const down = "LSF is down. Please wait ...\nbatch system daemon not responding ... still trying\n"
	forms(t, func(t *testing.T, f *fake) {
		f.with(func() { f.pools, f.arrays = "vcs 1 0.0 ALL", "1 a[1-2] alice 2 2 0 0 0 0 0 0" })
		f.addHosts(&fakeHost{name: "a", id: "i-1"})
		f.submit(array(fakeJob{id: 1}, 1, 2, 1)...)
		cfg := testConfig()
		cfg.SharedQueues = []string{"all"} // so that no command is for the fences
		c := open(cfg)
		_, err := c.Observe(t.Context())
		check(t, err)
		var commands [][]string
		f.with(func() { commands = slices.Clone(f.calls[len(f.calls)-8:]) })
		for i, argv := range commands {
			var whole string
			f.with(func() { whole = f.answer(argv).Stdout })
			for fault, r := range map[string]reply{
				"fails":                 refusal("Failed in an LSF library call"),
				"fails after its list":  {Stdout: whole, Exit: 255},
				"exits 0 in silence":    {},
				"exits 0 and complains": {Stderr: down},
				"complains on stdout":   {Stdout: down + "Cannot connect to LSF\n"},
				"is cut off":            {Stdout: whole[:len(whole)-3]},
			} {
				line := strings.Join(argv, " ")
				f.with(func() { f.canned = map[string]reply{line: r} })
				o, err := c.Observe(t.Context())
				if i < 4 && (err == nil || !strings.HasPrefix(err.Error(), argv[0])) {
					t.Errorf("when %s %s, the error is %v", line, fault, err)
				} else if i >= 4 && (err != nil || len(o.Notices) != 1 || !strings.Contains(o.Notices[0].Message, argv[0]) || o.Jobs.At(0).Blocked != "") {
					t.Errorf("when %s %s, the observation is %+v, %v", line, fault, o, err)
				}
			}
		}
	})
}

func TestARefiningCommandThatHangsCostsOneWarning(t *testing.T) {
	f := newFake(t, false)
	f.submit(&fakeJob{})
	f.can("busers", reply{Hang: true})
	c := open(testConfig())
	var notices [2][]scheduler.Notice
	var commands [2]int
	for i := range notices {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		commands[i] = f.counted(func() {
			o, err := c.Observe(ctx)
			check(t, err)
			notices[i] = o.Notices
		})
		cancel()
	}
	equal(t, len(notices[0]), 1)
	equal(t, notices[1], notices[0])
	equal(t, commands, [2]int{8, 7})
}

func TestACommandThatHangsIsKilled(t *testing.T) {
	f := newFake(t, false)
	c := open(testConfig())
	c.cfg.Scheduler.Timeout = 300 * time.Millisecond
	f.can("bjobs", reply{Stderr: "No unfinished job found\n", Hang: true})
	if err := c.jobs(t.Context(), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v", err)
	}
}

func TestEveryWayToSayThatThereIsNoJob(t *testing.T) {
	const none, empty = "No unfinished job found\n", `{"COMMAND":"bjobs","JOBS":0,"RECORDS":[]}`
	forms(t, func(t *testing.T, f *fake) {
		replies := []reply{{Stderr: none}, {Stderr: none, Exit: 255}, {Stdout: none}, {Stdout: none, Exit: 254}}
		if !f.classic {
			replies = append(replies, reply{Stdout: empty}, reply{Stdout: empty, Exit: 255}, reply{Stdout: "LSF is processing your request. Please wait ...\n" + empty})
		}
		for _, r := range replies {
			f.can("bjobs", r)
			equal(t, observe(t, testConfig()).Jobs.Len(), 0)
		}
		f.can("bjobs", reply{Stdout: empty, Stderr: "Failed in an LSF library call", Exit: 255})
		_, err := open(testConfig()).Observe(t.Context())
		fails(t, err, "Failed in an LSF library call")
	})
}

func TestAFieldThatLSFLacksIsDropped(t *testing.T) {
	f := newFake(t, false)
	f.submit(&fakeJob{resreq: "rusage[ngpus_physical=1]"})
	c := open(testConfig())
	args, _ := c.jobListing()
	f.can("bjobs "+strings.Join(args, " "), refusal("<GPU_NUM> in the format string is not a valid field name."))
	o, err := c.Observe(t.Context())
	check(t, err)
	equal(t, o.Jobs.At(0).GPUs, 1)

	for _, field := range []string{"GPU_NUM", "JOBID"} {
		f.can("bjobs", refusal("<"+field+"> in the format string is not a valid field name."))
		_, err = c.Observe(t.Context())
		fails(t, err, field)
	}
}

func TestTheLongFormIsUnwrapped(t *testing.T) {
	f := newFake(t, true)
	j := &fakeJob{slots: 4, resreq: "select[awshost && mem > 100 && ncpus > 2 && tmp > 30] rusage[mem=256] span[hosts=1]"}
	j.fillIn(1)
	text, _, _ := strings.Cut(strings.Replace(j.long(), "4 Task(s)", "4 Processors Requested", 1), " RESOURCE REQUIREMENT")
	var wrapped strings.Builder
	for line := range strings.Lines(text) {
		for ; len(line) > 80; line = continuation + line[79:] {
			wrapped.WriteString(line[:79] + "\n")
		}
		wrapped.WriteString(line)
	}
	f.can("bjobs -u all -UF", refusal("bjobs: invalid option -- 'U'"))
	f.can("bjobs -u all -l", reply{Stdout: wrapped.String()})
	equal(t, observe(t, testConfig()).Jobs.Unpack(), []scheduler.Job{{
		ID: "1", Count: 1, Queue: "normal", User: "alice", Reason: "Job slot limit reached", Slots: 4, SlotsPerHost: 4, HostMemMB: 256, PendingSince: submitTime,
		Select: "awshost && mem > 100 && ncpus > 2 && tmp > 30",
	}})
}

func TestOneUnreadableRecordLeavesTheRest(t *testing.T) {
	f := newFake(t, false)
	f.can("bjobs", reply{Stdout: `{"JOBS":4,"RECORDS":[
		{"JOBID":"1","STAT":"PEND","MIN_REQ_PROC":"many"}, {"JOBID":"2","STAT":"PEND","GPU_NUM":{}},
		{"JOBID":"3","STAT":"PEND","JOBINDEX":"x"}, {"JOBID":"4","STAT":"PEND"}]}`})
	equal(t, verdicts(observe(t, testConfig())), []string{
		`1 x1 it cannot be read: "many" is not a number of slots`, "2 x1 it cannot be read: its GPU_NUM is not a string",
		`3 x1 it cannot be read: its JOBINDEX is "x"`, "4 x1",
	})

	f.can("bjobs", reply{Stdout: `{"JOBS":2,"RECORDS":[{"JOBID":"4","STAT":"PEND"}]}`})
	_, err := open(testConfig()).Observe(t.Context())
	fails(t, err, "JOBS is 2, and there are 1 RECORDS")
}

func TestTimesWithoutAYear(t *testing.T) {
	from := time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		text string
		step int
		want string
	}{
		{"Dec 28 19:56 L", -1, "2026-12-28 19:56:00"},
		{"Sat Jan  2 11:59:18", -1, "2027-01-02 11:59:18"},
		{"Jan  1 00:00", +1, "2028-01-01 00:00:00"},
		{"Feb 29 01:00", -1, "2024-02-29 01:00:00"},
		{"Dec 28 19:56:01 2019", +1, "2019-12-28 19:56:01"},
		{"Feb 30 01:00", -1, "0001-01-01 00:00:00"},
	} {
		equal(t, readTime(c.text, from, c.step).Format(time.DateTime), c.want)
	}
}
