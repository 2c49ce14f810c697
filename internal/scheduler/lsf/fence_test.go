package lsf

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// shownQueues is bqueues -l as volclava 2.2 prints it. Each queue is its name, and then its last lines.
func shownQueues(queues ...string) reply {
	var records []string
	for _, q := range queues {
		queueName, rest, _ := strings.Cut(q, "\n")
		records = append(records, "\nQUEUE: "+queueName+"\n  -- RES_REQ: select[!awshost] is only a description\n\nPARAMETERS/STATISTICS\n"+
			"PRIO NICE STATUS\n  1    0  Open:Active\n\nUSERS:  all\n"+rest+"\n\n")
	}
	return reply{Stdout: strings.Join(records, separator)}
}

// fencedConfig has the queue "local" in lsb.queues, with these HOSTS and RES_REQ.
func fencedConfig(hosts, resReq string) *config.Config {
	cfg := testConfig()
	cfg.LSF.Queues = []lsfmodel.Queue{{Name: "local", Hosts: lsfmodel.ParseList(hosts), ResReq: resReq}}
	cfg.LSF.HostGroups = []lsfmodel.HostGroup{{Name: "onsite", Members: lsfmodel.ParseList("head")}}
	return cfg
}

func messages(o *scheduler.Observation, code string) (all []string) {
	for _, n := range o.Notices {
		if n.Code == code {
			all = append(all, n.Message)
		}
	}
	return all
}

func TestWhatLSFHasLoadedDecidesWhetherAQueueIsFenced(t *testing.T) {
	const line, reconfig = "give it this line: RES_REQ = select[!awshost]", "run badmin reconfig"
	f := newFake(t, false)
	for name, c := range map[string]struct {
		hosts, resReq string
		shown         reply
		want          string
	}{
		"no fence":                       {shown: shownQueues("local\nHOSTS:  all"), want: line},
		"no fence, and no answer":        {shown: refusal("no"), want: line},
		"in the files, and no answer":    {resReq: "select[!awshost]", shown: refusal("no")},
		"in the files, and not loaded":   {resReq: "select[!awshost]", shown: shownQueues("local\nHOSTS:  all"), want: reconfig},
		"loaded since we read the files": {shown: shownQueues("local\nHOSTS:  all \nRES_REQ:  select[mem>1 &&\n    !awshost]")},
		"a group of own hosts":           {shown: shownQueues("local\nHOSTS:  onsite/+2 head ")},
		"a group that we do not know":    {shown: shownQueues("local\nHOSTS:  new/ "), want: line},
		"others":                         {hosts: "head", shown: shownQueues("local\nHOSTS:  head+1 others "), want: reconfig},
		"an exclusion, shown expanded":   {hosts: "all ~slow", shown: shownQueues("local\nHOSTS:  head "), want: line},
		"not shown":                      {shown: shownQueues("normal\nHOSTS:  all"), want: line},
	} {
		f.can("bqueues -l", c.shown)
		o := observe(t, fencedConfig(c.hosts, c.resReq))
		said := strings.Join(messages(o, "QueueUnfenced"), "\n")
		if strings.Contains(o.Barred, "queue local is kept off") != (c.want != "") || !strings.Contains(said, c.want) || (said == "") != (c.want == "") {
			t.Errorf("%s: buying %q, with the notices %q", name, o.Barred, said)
		}
	}
}

func TestQueuesThatNoFileNames(t *testing.T) {
	f, cfg := newFake(t, false), testConfig()
	cfg.OtherQueues, cfg.Queues = nil, []config.Queue{{Name: "cloud", Hosts: []string{"all"}}}
	f.can("bqueues -l", shownQueues("cloud\nHOSTS:  all", "a\nHOSTS:  all", "b\nHOSTS:  all", "c\nHOSTS:  head", "lost_and_found\nHOSTS:  all"))
	equal(t, strings.HasPrefix(observe(t, cfg).Barred, "waits until queues a, b are kept off"), true)
	cfg.SharedQueues = []string{"a", "b"}
	equal(t, observe(t, cfg).Barred, "")

	f.can("bqueues -l", refusal("no"))
	equal(t, strings.HasPrefix(observe(t, cfg).Barred, "waits until queue normal is kept off"), true)
	f.can("bqueues -w", refusal("no"))
	equal(t, strings.HasPrefix(observe(t, cfg).Barred, "waits until bqueues says"), true)
	cfg.SharedQueues = []string{"all"}
	equal(t, observe(t, cfg).Barred, "")
}

func TestTheLastAnswerOfBqueuesStandsWhileItFails(t *testing.T) {
	f := newFake(t, false)
	f.can("bqueues -l", shownQueues("local\nHOSTS:  all"))
	c := open(fencedConfig("", "select[!awshost]"))
	for _, next := range []reply{refusal("no"), {}} {
		o, err := c.Observe(t.Context())
		check(t, err)
		equal(t, o.Barred != "", true)
		f.can("bqueues -l", next)
	}
}

func TestAJobWhereItShouldNotBeIsAnError(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		cfg := fencedConfig("onsite", "")
		cfg.LSF.Hosts = []lsfmodel.Host{{Name: "own"}}
		cfg.Templates[1].Attributes = []templates.Attribute{{Name: "gpuhost", Kind: templates.Boolean, Number: 1}}
		cfg.Queues = append(cfg.Queues, config.Queue{Name: "shared"},
			config.Queue{Name: "aws", Hosts: []string{"awshost"}, Account: "default"}, config.Queue{Name: "verif", Hosts: []string{"all"}, Account: "R&D"})
		cfg.SharedQueues = []string{"shared"}
		f.addHosts(&fakeHost{name: "own", id: "i-0", slots: 9}, &fakeHost{name: "laptop", slots: 9}, &fakeHost{name: "a", id: "i-1", slots: 9},
			&fakeHost{name: "b", flags: "gpuhost", slots: 9}, &fakeHost{name: "c", id: "i-3", slots: 9})
		f.can("lshosts -s", reply{Stdout: "RESOURCE VALUE LOCATION\ninstanceID i-0 own\ninstanceID i-1 a\ninstanceID i-3 c\n" +
			"templateID small a c\nrc_account default a\nrc_account R_26D c\n"})
		f.submit(&fakeJob{queue: "local", host: "own"}, &fakeJob{queue: "local", host: "laptop"}, &fakeJob{queue: "shared", host: "a"},
			&fakeJob{queue: "aws", host: "a"}, &fakeJob{queue: "verif", host: "b"}, &fakeJob{queue: "verif", host: "c"})
		c := open(cfg)
		misplaced := func() []string {
			o, err := c.Observe(t.Context())
			check(t, err)
			equal(t, o.Barred, "")
			return messages(o, "JobMisplaced")
		}
		equal(t, misplaced(), nil)

		f.submit(&fakeJob{id: 11, queue: "local", host: "b"}, &fakeJob{id: 12, queue: "aws", host: "b"}, &fakeJob{id: 13, queue: "verif", host: "a"})
		said := slices.Sorted(slices.Values(misplaced()))
		for i, want := range []string{
			`job 11 of queue "local" runs on the borrowed host b, though its queue does not borrow`,
			`job 12 of queue "aws" runs on the borrowed host b, though its queue's RC_HOSTS`,
			`job 13 of queue "verif" runs on the borrowed host a, though its account is "R&D", and the host's is "default"`,
		} {
			if len(said) != 3 || !strings.HasPrefix(said[i], want) {
				t.Fatalf("%q is not in %q", want, said)
			}
		}
		f.with(func() { f.jobs[6].id = 14 })
		equal(t, slices.Sorted(slices.Values(misplaced())), said)
		equal(t, slices.ContainsFunc(c.Prove(t.Context()), func(p providers.Finding) bool { return p.Verdict == providers.Refuted && p.Detail == said[0] }), true)
	})
}

func TestAHostOfIBMsConnectorBarsBuying(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", status: "closed_RC"})
	o := observe(t, testConfig())
	equal(t, o.Barred, "waits until IBM's own connector is off")
	equal(t, len(messages(o, "ConnectorOn")), 1)
	fails(t, Connector(t.Context(), testConfig()), "a is closed_RC")
}

func appendTo(t *testing.T, dir, file, text string) {
	t.Helper()
	old, err := os.ReadFile(filepath.Join(dir, file))
	check(t, err)
	write(t, dir, map[string]string{file: string(old) + text})
}

func (b *burst) says(want string, args ...string) {
	b.t.Helper()
	b.wait("ebadmin says "+want, func() bool { return strings.Contains(b.run("ebadmin", args...), want) })
}

func TestTheDaemonBuysNothingUntilEveryQueueIsFencedAndTheConnectorIsOff(t *testing.T) {
	daemon := testenv.Build(t, "./cmd/ebrokerd")
	f := newFake(t, false)
	b := startBurst(t, f)
	appendTo(t, b.dir, "lsb.queues", "Begin Queue\nQUEUE_NAME = secret\nEnd Queue\n")
	f.submit(&fakeJob{id: 1})

	const flag, on = "LSB_RC_EXTERNAL_HOST_FLAG=awshost\n", "LSB_RC_EXTERNAL_HOST_FLAG is set, so IBM's own connector is on"
	conf, err := os.ReadFile(filepath.Join(b.dir, "lsf.conf"))
	check(t, err)
	appendTo(t, b.dir, "lsf.conf", flag)
	check(t, exec.Command(daemon, "check", "--conf", b.dir).Run())
	for _, command := range [][]string{{"check", "--live"}, {"run"}} {
		if said, err := exec.Command(daemon, append(command, "--conf", b.dir)...).CombinedOutput(); err == nil || !strings.Contains(string(said), on) {
			t.Errorf("%s: %v\n%s", command, err, said)
		}
	}
	write(t, b.dir, map[string]string{"lsf.conf": string(conf)})

	testenv.Start(t, exec.Command(daemon, "run", "--conf", b.dir))
	b.says("queue secret is kept off borrowed hosts", "rc", "why", "1")
	b.says("RES_REQ = select[!awshost]", "rc", "error")
	equal(t, b.cloud.Created(), 0)
	f.can("bqueues -l", shownQueues("secret\nHOSTS:  all\nRES_REQ:  select[!awshost]"))
	b.waitRunning(1)

	appendTo(t, b.dir, "lsf.conf", flag)
	b.says(on, "rc", "reload")
	b.finishJobs()
}

func TestAHostThatHoldsSbatchdBackGetsItsJobOnceItsHookHasPassed(t *testing.T) {
	daemon := testenv.Build(t, "./cmd/ebrokerd")
	for _, hookIsSlow := range []bool{true, false} {
		t.Run(when(hookIsSlow, "slow ")+"hook", func(t *testing.T) {
			f := newFake(t, false)
			b := startBurst(t, f)
			hook, pass := filepath.Join(b.dir, "hook"), filepath.Join(b.dir, "pass")
			check(t, os.WriteFile(hook, []byte("#!/bin/sh\n"+when(hookIsSlow, "until [ -e "+pass+" ]; do sleep 0.1; done\n")), 0o755))
			write(t, b.dir, map[string]string{"hostProviders.json": `{"providers": [{"name": "aws", "type": "awsProv", "confPath": "aws", "preProvPath": "` + hook + `"}]}`})
			f.with(func() { f.dispatch = false })
			host := &fakeHost{status: "unreach", slots: 2}
			b.cloud.OnRunning(func(m sim.Machine) {
				equal(t, strings.Contains(m.UserData, "ebroker_rank='1' ebroker_gated='1'"), true)
				f.with(func() { host.name, host.id, f.hosts, f.dispatch = hostName(m), m.ID, append(f.hosts[:1], host), true })
			})
			f.submit(&fakeJob{id: 1})
			testenv.Start(t, exec.Command(daemon, "run", "--conf", b.dir))

			b.wait("the host is closed", func() (closed bool) {
				f.with(func() { closed = strings.HasPrefix(host.comment, "ebroker:") })
				return closed
			})
			f.with(func() { host.status = "" })
			if hookIsSlow {
				b.says("Allocated", "hosts", "-rconly")
				equal(t, b.statuses(), []string{"PEND"})
				write(t, b.dir, map[string]string{"pass": ""})
			}
			b.waitRunning(1)
			equal(t, b.cloud.Created(), 1)
			if said := b.run("ebadmin", "rc", "error"); strings.Contains(said, "HostClosed") {
				t.Error(said)
			}
		})
	}
}

func TestTheLinesOfBorrowingQueuesLeaveTheirJobsTheirOwnTemplates(t *testing.T) {
	f, cfg := newFake(t, false), testConfig()
	cfg.Templates[1].Attributes = append(cfg.Templates[1].Attributes, templates.Attribute{Name: "cuda", Kind: templates.Boolean, Number: 1})
	cfg.Queues = []config.Queue{{Name: "verif", Hosts: []string{"cuda"}, Account: "R&D"}, {Name: "other", Hosts: []string{"all"}, Account: "x"}}
	cfg.LSF.Resources = []lsfmodel.Resource{{Name: "cuda"}, {Name: "awshost"}, {Name: "instanceID"}, {Name: "rc_account"}, {Name: templates.RankResource}}
	survey := fence.New(cfg, false)
	for i, want := range [][]int{{1}, {0, 1}} {
		line, err := survey.Mend(fence.Queue{Name: cfg.Queues[i].Name})
		check(t, err)
		f.submit(&fakeJob{queue: cfg.Queues[i].Name, resreq: line})
		job, index := observe(t, cfg).Jobs.At(i), resreq.NewIndex(cfg.Templates)
		found := index.NewSet()
		check(t, index.Select(job.Select, found))
		if got := slices.Collect(found.All()); !slices.Equal(got, want) || job.Blocked != "" {
			t.Errorf("with %s the job is %+v, and may have the templates %v", line, job, got)
		}
	}
}

func TestAFenceIsHeldAgainstWhatABorrowedHostReports(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "marked", id: "i-1", flags: "awshost", slots: 9})
	cfg := fencedConfig("", "select[!awshost]")
	equal(t, observe(t, cfg).Barred, "")
	f.addHosts(&fakeHost{name: "bare", id: "i-2", flags: "spot", slots: 9})
	o := observe(t, cfg)
	if said := messages(o, "HostUnfenced"); len(said) != 1 || !strings.Contains(said[0], "host bare") || o.Barred == "" {
		t.Errorf("buying %q, with the notices %q", o.Barred, said)
	}
	equal(t, observe(t, fencedConfig("", "select[!defined(instanceID)]")).Barred, "")
}

func TestEachHostWithAMisplacedJobIsReported(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", id: "i-1", slots: 9}, &fakeHost{name: "b", id: "i-2", slots: 9})
	c := open(fencedConfig("onsite", ""))
	for i, host := range []string{"a", "b"} {
		f.submit(&fakeJob{queue: "local", host: host})
		o, err := c.Observe(t.Context())
		check(t, err)
		equal(t, len(messages(o, "JobMisplaced")), i+1)
	}
}

func TestTheDaemonKnowsABorrowedHostThatReportsNothing(t *testing.T) {
	daemon := testenv.Build(t, "./cmd/ebrokerd")
	f := newFake(t, false)
	b := startBurst(t, f)
	appendTo(t, b.dir, "lsb.queues", "Begin Queue\nQUEUE_NAME = secret\nRES_REQ = select[!awshost]\nEnd Queue\n")
	b.cloud.OnRunning(func(m sim.Machine) {
		f.addHosts(&fakeHost{name: hostName(m), slots: 2, flags: "spot"})
		f.submit(&fakeJob{id: 7, queue: "secret", host: hostName(m)})
	})
	f.submit(&fakeJob{id: 1})
	testenv.Start(t, exec.Command(daemon, "run", "--conf", b.dir))
	b.says("JobMisplaced", "rc", "error")
	b.says("HostUnfenced", "rc", "error")
}

func TestLSFsOwnListsSayWhichNamesAreKnown(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "unlisted", slots: 1})
	equal(t, observe(t, fencedConfig("unlisted", "")).Barred, "")
	equal(t, observe(t, fencedConfig("unlsited", "")).Barred != "", true)

	cfg := fencedConfig("", "select[!awshost]")
	equal(t, observe(t, cfg).Barred, "")
	f.can("lsinfo -l", reply{Stdout: "RESOURCE_NAME:  mg\n"})
	equal(t, observe(t, cfg).Barred != "", true)
	cfg.LSF.Resources = []lsfmodel.Resource{{Name: "mg"}}
	f.can("lsinfo -l", reply{Stdout: "RESOURCE_NAME:  mg\nRESOURCE_NAME:  awshost\n"})
	equal(t, observe(t, cfg).Barred, "")
}
