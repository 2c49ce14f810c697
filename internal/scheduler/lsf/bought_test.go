package lsf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/providers/aws"
)

// story is a cluster, and what should be bought for it.
type story struct {
	name string
	// files are added to the site's, and queue to the section of queue normal.
	files map[string]string
	queue string
	// arm adds a template of higher priority, with 4 slots too.
	arm   bool
	hosts []*fakeHost
	// There are so many jobs like job, after the others.
	jobs   int
	job    fakeJob
	others []*fakeJob
	// says is what commands print, by how their lines begin.
	says map[string]string
	// live says that the files alone do not tell, and json that only IBM's commands do.
	live, json bool

	// want is the hosts of template c4, and wantARM those of the other. why is in the reason of the last job.
	want, wantARM int
	why           string
}

func section(name string, lines ...string) string {
	return "Begin " + name + "\n" + strings.Join(lines, "\n") + "\nEnd " + name + "\n"
}

func (s *story) config(t testing.TB) *config.Config {
	template := func(id, hostType string, priority int) string {
		return fmt.Sprintf(`{"templateId": %q, "priority": %d, "maxNumber": 200, "vmType": "m6i.xlarge", "imageId": "ami-1", "subnetId": "subnet-1",
			"attributes": {"type": ["String", %q], "ncpus": ["Numeric", "4"], "mem": ["Numeric", "16000"], "awshost": ["Boolean", "1"]}}`, id, priority, hostType)
	}
	files := map[string]string{
		"lsf.conf":                   "LSB_RC_MAX_INSTANCES_PER_TEMPLATE=200\n",
		"ebrokerd.conf":              "EBROKERD_STATE_DIR=state\nEBROKERD_SHARED_QUEUES=all\n",
		"hostProviders.json":         `{"providers": [{"name": "aws", "type": "awsProv", "confPath": "aws"}]}`,
		"aws/awsprov_config.json":    `{"AWS_REGION": "us-east-1"}`,
		"aws/user_data.sh":           "#!/bin/sh\n%EXPORT_USER_DATA%\n",
		"aws/awsprov_templates.json": `{"templates": [` + template("c4", "X86_64", 1) + when(s.arm, ","+template("arm", "LINUX_ARM64", 9)) + "]}",
		"lsb.queues":                 section("Queue", "QUEUE_NAME = normal", "RC_HOSTS = awshost", s.queue),
		"lsf.shared": section("Resource", "RESOURCENAME TYPE INTERVAL", "awshost Boolean ()", "fast Boolean ()", "instanceID String ()",
			"vcs Numeric ()", "vcs_mx Numeric ()", "nfsload Numeric 30", "disks Numeric ()"),
		"lsf.cluster.lab": "",
	}
	maps.Copy(files, s.files)
	dir := t.TempDir()
	write(t, dir, files)
	cfg, problems := config.Load(dir, config.Options{Drivers: []providers.Driver{aws.Driver}})
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return cfg
}

// plan takes the daemon's own core through one observation, with no host bought yet.
func plan(cfg *config.Config, o *scheduler.Observation) (hosts map[string]int, lastReason string) {
	c, now := core.New(fleet.Identity{}, fleet.Records{}), time.Now()
	c.DryRun = true
	c.Step(now, core.Started{Config: cfg, Providers: []fleet.Opened{{Provider: fleet.Provider{Name: "aws", Type: "awsProv"}}}})
	c.Step(now, core.Snapshotted{Provider: "aws"}, core.Observed{Observation: o})
	hosts = map[string]int{}
	for _, order := range c.Plan().Orders {
		hosts[cfg.Templates[order.Template].ID] += order.Hosts
	}
	for u := range c.Plan().Unplaced() {
		lastReason = u.Reason
	}
	return hosts, lastReason
}

// refiningCommands are all that demand can do without.
var refiningCommands = []string{"bhosts -s", "bqueues", "busers", "bjobs -u all -A", "bjgroup", "bmgroup", "bugroup", "blimits", "lsinfo"}

// tell runs each story in both forms, and again with every refining command failing.
func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			cfg := s.config(t)
			forms(t, func(t *testing.T, f *fake) {
				if s.json && f.classic {
					return
				}
				s.setUp(f)
				s.check(t, cfg, "with the commands")
				if !s.live {
					for _, command := range slices.Concat(refiningCommands, slices.Collect(maps.Keys(s.says))) {
						f.can(command, refusal("Failed in an LSF library call"))
					}
					s.check(t, cfg, "from the files alone")
				}
			})
		})
	}
}

func (s *story) setUp(f *fake) {
	f.with(func() { f.hostType = "X86_64" })
	for _, h := range s.hosts {
		f.addHosts(new(*h))
	}
	for _, j := range s.others {
		f.submit(new(*j))
	}
	for range cmp.Or(s.jobs, 40) {
		f.submit(new(s.job))
	}
	for command, text := range s.says {
		f.can(command, reply{Stdout: text + "\n"})
	}
}

func (s *story) check(t *testing.T, cfg *config.Config, how string) {
	t.Helper()
	hosts, reason := plan(cfg, observe(t, cfg))
	if hosts["c4"] != s.want || hosts["arm"] != s.wantARM || !strings.Contains(reason, s.why) {
		t.Errorf("%s, %v are bought and the reason is %q; want %d of c4, %d of arm, and %q", how, hosts, reason, s.want, s.wantARM, s.why)
	}
}

const (
	newJob       = "New job is waiting for scheduling"
	sharedHeader = "RESOURCE TOTAL RESERVED LOCATION\n"
	queuesHeader = "QUEUE_NAME PRIO STATUS MAX JL/U JL/P JL/H NJOBS PEND RUN SUSP\n"
	usersHeader  = "USER/GROUP JL/P MAX NJOBS PEND RUN SSUSP USUSP RSV\n"
)

func hostGroups(rows ...string) map[string]string {
	return map[string]string{"lsb.hosts": section("HostGroup", append([]string{"GROUP_NAME GROUP_MEMBER"}, rows...)...)}
}

func resourceMap(rows ...string) map[string]string {
	return map[string]string{"lsf.cluster.lab": section("ResourceMap", append([]string{"RESOURCENAME LOCATION"}, rows...)...)}
}

func limitOf(lines ...string) map[string]string {
	return map[string]string{"lsb.resources": section("Limit", append([]string{"NAME = cap"}, lines...)...)}
}

func both(a, b map[string]string) map[string]string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

func TestOwnHostsAreRoom(t *testing.T) {
	big, young := []*fakeHost{{name: "big", slots: 64, flags: "fast"}}, fakeJob{reason: newJob}
	asking := func(requirement string) fakeJob { return fakeJob{reason: newJob, resreq: requirement} }
	tell(t, []story{
		{name: "an empty host", hosts: big, job: young},
		{name: "more jobs than room", hosts: big, jobs: 104, job: young, want: 10},
		{name: "LSF has had its turn", hosts: big, want: 10},
		{name: "a busy host", hosts: []*fakeHost{{name: "big", slots: 64, status: "closed_Busy"}}, job: young, want: 10},
		{name: "an exclusive resource", hosts: []*fakeHost{{name: "big", slots: 64, flags: "fast !bigmem"}}, job: young, want: 10},
		{name: "a host of another type", hosts: []*fakeHost{{name: "big", slots: 64, hostType: "POWER"}}, job: young, want: 10},
		{name: "outside the queue", hosts: big, job: young, files: hostGroups("kept (bi*)"), queue: "HOSTS = all ~kept", want: 10},
		{name: "outside -m", hosts: big, job: fakeJob{reason: newJob, askedHosts: "cloud"}, files: hostGroups("cloud (ip-*)"), want: 10},
		{name: "inside -m", hosts: big, job: fakeJob{reason: newJob, askedHosts: "big cloud"}, files: hostGroups("cloud (ip-*)")},
		{name: "selected", hosts: big, job: asking("select[fast || awshost]")},
		{name: "not selected", hosts: big, job: asking("select[awshost]"), want: 10},
		{name: "excluded by name", hosts: big, job: asking("select[hname!=big]"), want: 10},
		{name: "too little memory", hosts: big, job: asking("rusage[mem=3900]"), want: 9},
	})
}

func TestPendingReasonsAreOfThreeKinds(t *testing.T) {
	var stories []story
	for reason, want := range map[string]int{
		"JOBS limit defined for the user or user group has been reached":                     0,
		"Resource (slots) limit defined cluster-wide has been reached":                       0,
		"Job's reservation is inactive":                                                      0,
		"Job slot limit reached: 2 hosts; The specified job group has reached its job limit": 0,
		"Job slot limit reached: 2 hosts; Not usable to the queue: 9 hosts":                  100,
		"Job slot limit reached: 2 hosts; The moon is full: 1 host":                          100,
		"Job slot limit reached: 2 hosts; The moon is full":                                  1,
		"Not usable to the queue: 9 hosts; The moon is full: 1 host":                         1,
		"The moon is full": 1,
		"Job's requirements for reserving resource (mem) not satisfied: 3 hosts":    100,
		"Job's requirements for reserving resource (tokens) not satisfied: 3 hosts": 1,
	} {
		stories = append(stories, story{name: reason, jobs: 400, job: fakeJob{reason: reason}, want: want})
	}
	tell(t, append(stories, story{name: "a reservation", job: fakeJob{reason: newJob, reservation: "ann#1"}, why: "reservation ann#1"}))
}

func TestLimitsCountBeforeTheyAreReached(t *testing.T) {
	groups := section("UserGroup", "GROUP_NAME GROUP_MEMBER", "inner (alice bob)", "design (inner)", "verify (alice)")
	users := func(rows ...string) map[string]string {
		return map[string]string{"lsb.users": groups + section("User", append([]string{"USER_NAME MAX_JOBS JL/P"}, rows...)...)}
	}
	full := []*fakeHost{{name: "own", slots: 4}}
	bobs := []*fakeJob{{user: "bob", project: "chip", slots: 4, host: "own", resreq: "rusage[mem=4000:vcs=4]"}}
	chip := fakeJob{project: "chip"}
	tell(t, []story{
		{name: "a project", files: limitOf("PROJECTS = chip", "SLOTS = 8"), jobs: 400, job: chip, want: 2, why: "project chip over the limit of 8 slots (lsb.resources:1, cap)"},
		{name: "another project", files: limitOf("PROJECTS = all ~chip", "SLOTS = 8"), job: chip, want: 10},
		{name: "what runs counts", files: limitOf("PROJECTS = chip", "SLOTS = 8"), hosts: full, others: bobs, job: chip, want: 1},
		{name: "a group in a limit", files: both(users(), limitOf("USERS = design", "SLOTS = 8")), jobs: 400, want: 2},
		{name: "each of a group", files: both(users(), limitOf("PER_USER = design", "SLOTS = 8")), hosts: full, others: bobs, want: 2},
		{name: "a group in lsb.users", files: users("design 8 -"), jobs: 400, want: 2, why: "user group design over the limit of 8 slots"},
		{name: "a group shares", files: users("design 8 -"), hosts: full, others: bobs, want: 1},
		{name: "each in lsb.users", files: users("design@ 8 -", "default 4 -"), hosts: full, others: bobs, want: 2},
		{name: "the default user", files: users("default 8 -"), want: 2},
		{
			name: "one group alone", files: both(users("design 4 -", "verify 8 -"), map[string]string{"lsb.params": section("Parameters", "ENFORCE_ONE_UG_LIMITS = Y")}),
			job: fakeJob{userGroup: "verify"}, want: 2,
		},
		{name: "a queue", queue: "QJOB_LIMIT = 12", want: 3},
		{name: "a user in a queue", queue: "UJOB_LIMIT = 8", want: 2},
		{name: "the cluster's jobs", files: limitOf("JOBS = 3"), job: fakeJob{slots: 4}, want: 3},
		{name: "an application", files: limitOf("PER_APP = all", "SLOTS = 8"), job: fakeJob{app: "sim"}, want: 2},
		{name: "no application", files: limitOf("PER_APP = all", "SLOTS = 8"), want: 10},
		{name: "a licence project", files: limitOf("LIC_PROJECTS = lp", "SLOTS = 8"), job: fakeJob{licenceProject: "lp"}, want: 2},
		{name: "memory", files: limitOf("QUEUES = normal", "MEM = 12000"), hosts: full, others: bobs, job: fakeJob{resreq: "rusage[mem=1000]"}, want: 2},
		{name: "a licence", files: limitOf("USERS = all", "RESOURCE = [vcs,12]"), hosts: full, others: bobs, job: fakeJob{resreq: "rusage[vcs=1]"}, want: 2},
		{name: "own hosts alone", files: limitOf("HOSTS = own", "SLOTS = 4"), hosts: full, others: bobs, want: 10},
		{name: "borrowed hosts alone", files: both(hostGroups("cloud (ip-*)"), limitOf("HOSTS = cloud", "SLOTS = 8")), hosts: full, others: bobs, want: 2},

		{
			name: "a group that only LSF knows", live: true, want: 2,
			says: map[string]string{"busers": usersHeader + "alice - - 0 0 0 0 0 0\nldap - 8 0 0 0 0 0 0", "bugroup": "GROUP_NAME USERS GROUP_ADMIN\nldap bob\n   alice ( root )"},
		},
		{name: "a limit raised since", live: true, queue: "QJOB_LIMIT = 4", says: map[string]string{"bqueues": queuesHeader + "normal 1 Open:Active 12 - - - 0 0 0 0"}, want: 3},
		{
			name: "a job group", live: true, job: fakeJob{jobGroup: "/a/b"}, want: 2,
			says: map[string]string{"bjgroup": "GROUP_NAME NJOBS PEND RUN SSUSP USUSP FINISH SLA JLIMIT OWNER\n/a 0 0 0 0 0 0 () 0/8 alice\n/a/b 0 0 0 0 0 0 () 0/- alice"},
		},
		{
			name: "jobs that only LSF counts", live: true, json: true, files: limitOf("PROJECTS = chip", "SLOTS = 12"), job: chip, want: 1,
			says: map[string]string{"blimits": "\nINTERNAL RESOURCE LIMITS:\n\nNAME USERS QUEUES HOSTS PROJECTS SLOTS MEM TMP SWP JOBS\ncap - - - chip 8/12 - - - -"},
		},
	})
}

func TestLimitsOnEachHost(t *testing.T) {
	hostRow := func(row string) map[string]string {
		return map[string]string{"lsb.hosts": section("Host", "HOST_NAME MXJ JL/U", row)}
	}
	tell(t, []story{
		{name: "affinity", job: fakeJob{resreq: "affinity[core(4)]"}, want: 40},
		{name: "affinity of several tasks", jobs: 10, job: fakeJob{slots: 4, resreq: "affinity[core(2)*1]"}, want: 20},
		{name: "affinity counts tasks against a limit", queue: "QJOB_LIMIT = 8", job: fakeJob{resreq: "affinity[core(4)]"}, want: 8},
		{name: "HJOB_LIMIT", queue: "HJOB_LIMIT = 1", want: 40},
		{name: "HJOB_LIMIT below the job", queue: "HJOB_LIMIT = 1", job: fakeJob{slots: 2, resreq: "span[hosts=1]"}, why: "limit of 1 slots on a host"},
		{name: "PJOB_LIMIT", queue: "PJOB_LIMIT = 0.5", want: 20},
		{name: "MXJ", files: hostRow("default 2 ()"), want: 20},
		{name: "MXJ of a pattern", files: hostRow("ip-* 2 ()"), want: 20},
		{name: "MXJ of an own host", files: hostRow("head 2 ()"), want: 10},
		{name: "MXJ of a pattern that may be for others", files: hostRow("login* 0 ()"), want: 10},
		{name: "JL/U", files: hostRow("default ! 1"), want: 40},
		{name: "jobs", files: limitOf("PER_HOST = all", "JOBS = 1"), job: fakeJob{slots: 2, resreq: "span[hosts=1]"}, want: 40},
		{name: "a share of memory", files: limitOf("PER_HOST = all", "MEM = 50%"), job: fakeJob{resreq: "rusage[mem=4000]"}, want: 20},
		{name: "only LSF knows", live: true, says: map[string]string{"bqueues": queuesHeader + "normal 1 Open:Active - - - 2 0 0 0 0"}, want: 20},
	})
}

func TestJobsThatCanUseNoBorrowedHost(t *testing.T) {
	own := []*fakeHost{{name: "own1"}, {name: "own2"}}
	groups := hostGroups("onsite (own1 own2)", "wild (own*)", "cloud (ip-*)", "later ()")
	licensed := fakeJob{resreq: "rusage[vcs=1]"}
	tell(t, []story{
		{name: "-m", hosts: own, files: groups, jobs: 400, job: fakeJob{askedHosts: "onsite"}, why: "drop its -m"},
		{name: "-m of a pattern", hosts: own, files: groups, job: fakeJob{askedHosts: "wild"}, why: "drop its -m"},
		{
			name: "-m of own hosts in the cloud", hosts: []*fakeHost{{name: "own1", id: "i-1", flags: "awshost"}, {name: "own2"}}, job: fakeJob{askedHosts: "onsite"},
			files: both(groups, map[string]string{"lsf.cluster.lab": section("Host", "HOSTNAME server", "own1 1")}), why: "drop its -m",
		},
		{name: "-m with others", hosts: own, files: groups, job: fakeJob{askedHosts: "onsite+2 others"}, want: 10},
		{name: "-m of borrowed hosts", hosts: own, files: groups, job: fakeJob{askedHosts: "cloud"}, want: 10},
		{name: "-m of a group that hosts join", hosts: own, files: groups, job: fakeJob{askedHosts: "later"}, want: 1},
		{name: "-m that only LSF knows", live: true, hosts: own, job: fakeJob{askedHosts: "g"}, says: map[string]string{"bmgroup": "GROUP_NAME CONDENSE HOSTS\ng No own1 own2"}, why: "drop its -m"},
		{name: "HOSTS", hosts: own, files: groups, jobs: 400, queue: "HOSTS = onsite head", why: "the HOSTS of queue normal (lsb.queues:4) admit no borrowed host"},
		{name: "HOSTS with borrowed ones", hosts: own, files: groups, queue: "HOSTS = onsite cloud", want: 10},
		{
			name: "a licence", hosts: own, files: resourceMap("vcs (500@[own1 own2])"), jobs: 400, job: licensed,
			says: map[string]string{"bhosts -s": sharedHeader + "vcs 500 0.0 own1 own2"}, why: "map it to [all] in lsf.cluster.lab:3",
		},
		{name: "a licence in select", hosts: own, files: resourceMap("vcs (500@[own1 own2])"), job: fakeJob{resreq: "select[vcs>0]"}, why: "map it to [all]"},
		{name: "a licence that only LSF knows", live: true, hosts: own, job: licensed, says: map[string]string{"bhosts -s": sharedHeader + "vcs 500 0.0 own1 own2"}, why: "map it to [all]"},
		{
			name: "a licence in two pools", hosts: own, files: resourceMap("vcs (500@[own1 own2] 8@[others])"), job: licensed, want: 2,
			says: map[string]string{"bhosts -s": sharedHeader + "vcs 500 0.0 own1 own2\nvcs 8 0.0 head"},
		},
	})
}

func TestRequirementsBuyWhatLSFWouldRunThemOn(t *testing.T) {
	asking := func(slots int, requirement string) fakeJob { return fakeJob{slots: slots, resreq: requirement} }
	licences := map[string]string{"bhosts -s": sharedHeader + "vcs 16 0.0 ALL\nvcs_mx 8 0.0 ALL"}
	mapped := resourceMap("vcs (16@[all])", "vcs_mx (8@[all])")
	perTask := map[string]string{"lsb.resources": section("ReservationUsage", "RESOURCE METHOD", "vcs PER_TASK")}
	armHost := []*fakeHost{{name: "login", hostType: "LINUX_ARM64"}}
	tell(t, []story{
		{name: "local", arm: true, job: asking(1, "select[type == local]"), want: 10},
		{name: "local by default", arm: true, want: 10},
		{name: "local elsewhere", arm: true, hosts: armHost, job: fakeJob{from: "login"}, wantARM: 10},
		{name: "any", arm: true, job: asking(1, "select[type == any]"), wantARM: 10},
		{name: "any by default", arm: true, queue: "RES_REQ = select[awshost]", wantARM: 10},
		{name: "local where no template is", hosts: armHost, job: fakeJob{from: "login"}, why: "came from, LINUX_ARM64"},

		{name: "either licence", files: mapped, says: licences, job: asking(1, "rusage[vcs=1||vcs_mx=1]"), want: 6, why: "it waits for vcs"},
		{name: "the second licence", files: resourceMap("vcs (16@[head])", "vcs_mx (8@[all])"), job: asking(1, "rusage[vcs=1||vcs_mx=1]"), want: 2},
		{name: "a licence for each task", files: both(mapped, perTask), says: licences, job: asking(4, "rusage[vcs=1]"), want: 4},
		{name: "alternatives", job: asking(1, "{select[fast]} || {select[awshost] rusage[mem=8000]}"), want: 20},
		{name: "an alternative that is due", job: asking(1, "{select[fast]} || {select[awshost]}@30"), want: 10},
		{name: "an alternative for later", job: asking(1, "{select[fast]} || {select[awshost]}@90"), why: "fast"},
		{name: "compound", jobs: 4, job: asking(9, "1*{select[awshost]} + 8*{select[awshost]}"), want: 9},
		{name: "compound of two kinds", arm: true, jobs: 1, job: asking(9, "1*{type==X86_64} + 8*{type==LINUX_ARM64}"), want: 1, wantARM: 2},
		{name: "whole hosts", jobs: 5, job: asking(8, "span[ptile='!']"), want: 10},
		{name: "whole hosts under MXJ", files: map[string]string{"lsb.hosts": section("Host", "HOST_NAME MXJ", "default 2")}, jobs: 5, job: asking(8, "span[ptile='!']"), want: 20},
		{name: "tiles by type", jobs: 1, job: asking(8, "span[ptile='!',X86_64:2] same[type]"), want: 4},

		{name: "a template", arm: true, job: asking(1, "select[templateID==c4 && providerName==aws && clusterName==lab]"), want: 10},
		{name: "a load index", job: asking(1, "select[nfsload<5 && !(nfsload>9)]"), want: 10},
		{name: "a static resource", job: asking(1, "select[disks>1]"), why: "disks"},
		{
			name: "a load index that only LSF knows", live: true, job: asking(1, "select[heat<5]"), want: 10,
			says: map[string]string{"lsinfo": "RESOURCE_NAME:  heat\nDESCRIPTION: Heat\nTYPE    ORDER   INTERVAL  BUILTIN  DYNAMIC  RELEASE\nNumeric   Inc  15  No  Yes  Yes"},
		},
	})
}

func TestAThresholdCountsOnlyTimeSpentWaiting(t *testing.T) {
	const threshold = "RC_DEMAND_POLICY = THRESHOLD[[1,1]]"
	tell(t, []story{
		{name: "3 s old", queue: threshold, job: fakeJob{submitted: time.Now().Add(-3 * time.Second)}},
		{name: "62 s old", queue: threshold, job: fakeJob{submitted: time.Now().Add(-62 * time.Second)}, want: 10},
		{name: "after a dependency", queue: threshold, job: fakeJob{dependency: "done(99)"}},
	})
}
