package lsf

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// burst is the built daemon between a fake cluster and a simulated cloud.
type burst struct {
	*fake
	t     testing.TB
	cloud *sim.Cloud
	dir   string
}

func startBurst(t testing.TB, f *fake) *burst {
	b := &burst{fake: f, t: t, cloud: sim.NewCloud(sim.Knobs{StartDelay: 300 * time.Millisecond}), dir: readySite(t)}
	t.Cleanup(b.cloud.Close)
	server, err := sim.Listen(ec2.New(b.cloud))
	check(t, err)
	t.Cleanup(server.Close)
	keys, err := ec2.Config(server.URL, b.dir)
	check(t, err)
	keys["AWS_REGION"], keys["AWS_SPOT_TERMINATE_ON_RECLAIM"] = "us-east-1", "true"
	provider, err := json.Marshal(keys)
	check(t, err)
	socket := filepath.Join(filepath.Dir(f.socket), "api")
	t.Setenv("EBROKERD_SOCKET", socket)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	write(t, b.dir, map[string]string{
		"hostProviders.json":      `{"providers": [{"name": "aws", "type": "awsProv", "confPath": "aws"}]}`,
		"aws/awsprov_config.json": string(provider),
		"aws/user_data.sh":        "#!/bin/sh\n%EXPORT_USER_DATA%\n",
		"aws/awsprov_templates.json": `{"templates": [{"templateId": "small", "maxNumber": 20, "vmType": "m6i.large", "spotPrice": 1,
			"imageId": "ami-1", "subnetId": "subnet-1", "attributes": {"ncpus": ["Numeric", "2"], "mem": ["Numeric", "7000"], "awshost": ["Boolean", "1"]}}]}`,
		"lsb.queues": "Begin Queue\nQUEUE_NAME = normal\nRC_HOSTS = awshost\nRCVJOBS_FROM = home\nEnd Queue\n" +
			"Begin Queue\nQUEUE_NAME = send\nSNDJOBS_TO = normal@home\nHOSTS = none\nEnd Queue\n",
		"ebrokerd.conf": "EBROKERD_STATE_DIR=state\nEBROKERD_HOST_PREFIX=burst\nLSB_RC_UPDATE_INTERVAL=200ms\n" +
			"LSB_RC_QUERY_INTERVAL=200ms\nLSB_RC_EXTERNAL_HOST_IDLE_TIME=1s\nLSB_RC_REQUEUE_BUFFER=119s\n",
	})

	b.cloud.OnRunning(func(m sim.Machine) {
		f.with(func() {
			h := f.host(hostName(m))
			if h == nil {
				h = &fakeHost{name: hostName(m)}
				f.hosts = append(f.hosts, h)
			}
			h.id, h.slots, h.status, h.dead = m.ID, 2, "", false
			f.machines[h.name] = fakeHost{name: h.name, id: h.id, slots: h.slots}
		})
	})
	b.cloud.OnGone(func(m sim.Machine) {
		f.with(func() {
			if f.machines[hostName(m)].id == m.ID {
				delete(f.machines, hostName(m))
			}
			if h := f.host(hostName(m)); h != nil && h.id == m.ID {
				h.status, h.dead = "unavail", true
				if f.used(h) > 0 {
					t.Errorf("%s was ended under its jobs", h.name)
				}
			}
		})
	})
	f.with(func() { f.dispatch, f.machines, f.hostType = true, map[string]fakeHost{}, "X86_64" })
	return b
}

func hostName(m sim.Machine) string { return "burst-" + strings.ReplaceAll(m.Address, ".", "-") }

// run gives what a built command prints. It fails until it has something to say.
func (b *burst) run(program string, args ...string) string {
	out, _ := exec.Command(testenv.Build(b.t, "./cmd/"+program), args...).CombinedOutput()
	return string(out)
}

func (b *burst) wait(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("still waiting until %s; jobs are %v after\n%s", what, b.statuses(), strings.Join(b.changes(), "\n"))
		}
	}
}

func (b *burst) waitRunning(n int) {
	b.t.Helper()
	b.wait("the jobs run", func() bool {
		return len(slices.DeleteFunc(b.statuses(), func(s string) bool { return s != "RUN" })) == n
	})
}

func (b *burst) finishJobs() {
	b.t.Helper()
	b.with(func() {
		for _, j := range b.jobs {
			j.status = "DONE"
		}
	})
	b.wait("every instance is gone", func() bool { return len(b.cloud.Live()) == 0 })
}

func TestAWholeCycleWithTheDaemon(t *testing.T) {
	daemon := testenv.Build(t, "./cmd/ebrokerd")
	testenv.Build(t, "./cmd/ebadmin")
	forms(t, func(t *testing.T, f *fake) {
		b := startBurst(t, f)
		f.with(func() { f.arrays = "1 sim[1-4]%4 alice 4 4 0 0 0 0 0 0" })
		f.submit(array(fakeJob{id: 1, resreq: "select[awshost] rusage[mem=1000]", forwardedTo: "lab"}, 1, 4, 1)...)
		f.submit(&fakeJob{id: 2, status: "PSUSP"}, &fakeJob{id: 3, queue: "send", reason: "Not usable to the queue"})
		if said := b.run("ebrokerd", "check", "--live", "--conf", b.dir); !strings.Contains(said, "bjobs shows other users' jobs") {
			t.Errorf("check --live says:\n%s", said)
		}
		testenv.Start(t, exec.Command(daemon, "run", "--conf", b.dir))

		b.waitRunning(4)
		equal(t, b.cloud.Created(), 2)
		b.wait("rc why knows the held job", func() bool { return strings.Contains(b.run("ebadmin", "rc", "why", "2"), "it is held") })

		b.wait("both hosts are allocated", func() bool { return strings.Count(b.run("ebadmin", "hosts", "-rconly"), "Allocated") == 2 })
		b.cloud.Preempt(b.cloud.Live()[0].ID, 2*time.Minute)
		b.wait("its jobs have moved", func() (moved bool) {
			f.with(func() { moved = f.jobs[0].starts+f.jobs[1].starts+f.jobs[2].starts+f.jobs[3].starts == 6 })
			return moved
		})
		b.finishJobs()
		equal(t, b.cloud.Created(), 3)

		// The next instance has the address, and so the name, of one that we closed.
		f.submit(&fakeJob{id: 4})
		b.waitRunning(1)
		b.finishJobs()
		equal(t, b.cloud.Created(), 4)
		if f.classic {
			b.wait("the hosts are removed", func() (removed bool) {
				f.with(func() { removed = len(f.hosts) == 1 })
				return removed
			})
		}
		if changes := strings.Join(f.changes(), "\n"); strings.Contains(changes, "head") || strings.Contains(changes, "bkill") {
			t.Errorf("the daemon ran:\n%s", changes)
		}
	})
}
