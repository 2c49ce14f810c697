package lsf

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
)

// These stories are about what is foreseen of a host that is yet to be bought.

func TestListsKnowWhatBorrowedHostsAreCalled(t *testing.T) {
	own, running := []*fakeHost{{name: "own", slots: 4}}, []*fakeJob{{slots: 4, host: "own"}}
	for name, setting := range map[string]string{"ip": "", "burst": "EBROKERD_HOST_PREFIX=burst\n"} {
		groups := hostGroups("cloud ("+name+"-*)", "onsite (all ~cloud)")
		groups["ebrokerd.conf"] = "EBROKERD_STATE_DIR=state\nEBROKERD_SHARED_QUEUES=all\n" + setting
		rows := func(rows ...string) map[string]string {
			return both(groups, map[string]string{"lsb.hosts": groups["lsb.hosts"] + section("Host", append([]string{"HOST_NAME MXJ"}, rows...)...)})
		}
		t.Run(name, func(t *testing.T) {
			tell(t, []story{
				{name: "a limit on site", hosts: own, others: running, files: both(groups, limitOf("HOSTS = onsite", "SLOTS = 4")), want: 10},
				{name: "a limit on each host on site", files: both(groups, limitOf("PER_HOST = all ~cloud", "SLOTS = 1")), want: 10},
				{name: "MXJ on site", files: rows("onsite 1", "default !"), want: 10},
				{name: "MXJ on site and whole hosts", files: rows("onsite 1"), jobs: 5, job: fakeJob{slots: 8, resreq: "span[ptile='!']"}, want: 10},
				{name: "MXJ in the cloud", files: rows("onsite 1", "cloud 2"), want: 20},
				{name: "HOSTS", files: groups, queue: "HOSTS = all ~cloud", why: "admit no borrowed host"},
				{name: "HOSTS without one host", files: groups, queue: "HOSTS = all ~" + name + "-10-0-0-9", want: 10},
				{name: "-m", files: groups, job: fakeJob{askedHosts: "onsite"}, why: "drop its -m"},
			})
		})
	}
}

func TestAListThatMayHaveBorrowedHostsCostsOne(t *testing.T) {
	own, running := []*fakeHost{{name: "own", slots: 4}}, []*fakeJob{{slots: 4, host: "own"}}
	borrowed := []*fakeHost{own[0], {name: "ip-10-0-0-9", id: "i-9", flags: "awshost", slots: 4}}
	busy := []*fakeJob{running[0], {slots: 4, host: "ip-10-0-0-9"}}
	shows := func(members string) map[string]string {
		return map[string]string{"bmgroup": "GROUP_NAME HOSTS\ng " + members}
	}
	for _, members := range []string{"(!)", "()"} {
		g := hostGroups("g " + members)
		limited := both(g, limitOf("HOSTS = g", "SLOTS = 4"))
		t.Run(members, func(t *testing.T) {
			tell(t, []story{
				{name: "HOSTS", hosts: own, files: g, queue: "HOSTS = g", says: shows("own"), want: 1},
				{name: "-m", hosts: own, files: g, job: fakeJob{askedHosts: "g"}, says: shows("own"), want: 1},
				{name: "a limit that is used up", live: true, hosts: own, others: running, files: limited, says: shows("own"), want: 1},
				{name: "a limit on each host", hosts: own, files: both(g, limitOf("PER_HOST = g", "SLOTS = 1")), says: shows("own"), want: 10},
				{name: "HOSTS that took one in", live: true, hosts: borrowed, others: busy, files: g, queue: "HOSTS = g", says: shows("ip-10-0-0-9"), want: 10},
				{name: "HOSTS that left one out", live: true, hosts: borrowed, others: busy, files: g, queue: "HOSTS = g", says: shows("own"), why: "admit no"},
				{name: "a limit that took one in", live: true, hosts: borrowed, others: busy, files: limited, says: shows("ip-10-0-0-9"), why: "over the limit"},
				{name: "a limit that left one out", live: true, hosts: borrowed, others: busy, files: limited, says: shows("own"), want: 10},
			})
		})
	}
}

func TestDemandAndFencesAgree(t *testing.T) {
	groups := hostGroups("cloud (ip-*)", "onsite (all ~cloud)", "some (ip-10-*)", "other (node*)", "external (!)", "empty ()")
	for hosts, admits := range map[string]bool{
		"cloud": true, "onsite": false, "all ~cloud": false, "some": true, "all ~some": true, "other": false, "external": true, "empty": true,
	} {
		cfg := (&story{files: both(groups, map[string]string{"ebrokerd.conf": "EBROKERD_STATE_DIR=state\n"})}).config(t)
		list := lsfmodel.ParseList(hosts)
		demand := newHostLists(newPolicy(cfg), new(facts)).inFiles(list).newHost != lsfmodel.No
		open := fence.New(cfg, false).Gap(fence.Queue{Name: "secret", Hosts: list}).Bars
		if demand != admits || open != admits {
			t.Errorf("HOSTS = %s admits borrowed hosts: %v in demand and %v as a fence; want %v", hosts, demand, open, admits)
		}
	}
}

func TestLocalIsFoundUnderAnyName(t *testing.T) {
	tell(t, []story{
		{name: "a domain on the job", arm: true, hosts: []*fakeHost{{name: "a", hostType: "POWER"}}, job: fakeJob{from: "head.example.com"}, want: 10},
		{name: "a domain on the host", arm: true, hosts: []*fakeHost{{name: "a", hostType: "POWER"}, {name: "b.example.com"}}, job: fakeJob{from: "b"}, want: 10},
		{name: "a floating client", arm: true, job: fakeJob{from: "laptop"}, want: 10},
		{name: "beside borrowed hosts", arm: true, hosts: []*fakeHost{{name: "ip-1", flags: "awshost", hostType: "LINUX_ARM64"}}, job: fakeJob{from: "laptop"}, want: 10},
		{name: "of a mixed site", arm: true, hosts: []*fakeHost{{name: "a", hostType: "LINUX_ARM64"}}, job: fakeJob{from: "laptop"}, wantARM: 10},
	})
}

func TestNoHostThatLSFWouldNotUse(t *testing.T) {
	row := func(column, value string) map[string]string {
		return map[string]string{"lsb.hosts": section("Host", "HOST_NAME MXJ "+column, "default ! "+value)}
	}
	window := func(from, to int) map[string]string {
		hour := time.Now().Hour() + 24
		return row("DISPATCH_WINDOW", fmt.Sprintf("(%d:00-%d:00)", (hour+from)%24, (hour+to)%24))
	}
	lacking := fakeJob{reason: "Job's requirements for resource reservation not satisfied (Resource: nfsload): 2 hosts"}
	tell(t, []story{
		{name: "a block above a host", jobs: 10, job: fakeJob{slots: 8, resreq: "span[block=8]"}},
		{name: "two blocks on a host", jobs: 1, job: fakeJob{slots: 8, resreq: "span[block=2]"}, want: 2},
		{name: "one block on a host", jobs: 1, job: fakeJob{slots: 12, resreq: "span[block=3]"}, want: 4},
		{name: "a closed window", files: window(3, 4), why: "DISPATCH_WINDOW"},
		{name: "an open window", files: window(-1, 3), want: 10},
		{name: "a queue's threshold", queue: "mem = 64000/1000", why: "mem>=64000"},
		{name: "a threshold that is met", queue: "mem = 2000/1000", want: 10},
		{name: "a threshold for stopping", queue: "mem = /64000", want: 10},
		{name: "a host's threshold", files: row("mem", "64000/1000"), why: "threshold"},
		{name: "a reservation that is not shown", job: lacking, want: 1},
	})
}

func TestHostsHaveWhatNoTemplateLists(t *testing.T) {
	asking := func(requirement string) fakeJob { return fakeJob{resreq: requirement} }
	tell(t, []story{
		{name: "what LSF measures", job: asking("select[cpuf>1 && nprocs>0 && nthreads>=1 && ndisks>0 && ncores>=2]"), want: 10},
		{name: "more cores than CPUs", job: asking("select[ncores>=8]"), why: "ncores"},
		{name: "a rank", job: asking("select[ebroker_rank>0]"), want: 10},
		{name: "the second rank", arm: true, job: asking("select[type==any && ebroker_rank==2]"), want: 10},
		{name: "the rank of own hosts", job: asking("select[ebroker_rank<1]"), why: "ebroker_rank"},
		{name: "the rank that is mapped to one", files: both(resourceMap("ebroker_rank (0@[head])"), map[string]string{
			"lsf.shared": section("Resource", "RESOURCENAME TYPE INTERVAL", "awshost Boolean ()", "ebroker_rank Numeric ()"),
		}), job: asking("select[ebroker_rank>0]"), want: 10},
		{name: "one on each host", files: resourceMap("disks (1@[default])"), job: asking("rusage[disks=1]"), want: 40},
		{name: "too few on each host", files: resourceMap("disks (1@[default])"), job: asking("rusage[disks=2]"), why: "1 disks on a host"},
	})
}
