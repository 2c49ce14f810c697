package process_test

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func (r *rig) useEtcd() *testenv.Etcd {
	e := testenv.StartEtcd(r)
	r.Settings["EBROKERD_ETCD_ENDPOINTS"] = e.Addr
	r.Write()
	return e
}

func (d *daemon) leads() bool { return d.ask() == nil }

// follows reports whether the daemon names another as the leader.
func (d *daemon) follows(leader *daemon) func() bool {
	return func() bool {
		err := d.ask()
		return err != nil && strings.Contains(err.Error(), fmt.Sprintf("is a standby; the leader is process %d on ", leader.pid()))
	}
}

func pair(t testing.TB) (r *rig, e *testenv.Etcd, leader, standby *daemon) {
	r = newRig(t)
	r.addCloud(trial.AWS)
	e = r.useEtcd()
	leader = r.newDaemon().start()
	r.await("the first leads", leader.leads)
	standby = r.newDaemon().start()
	r.await("the second stands by", standby.follows(leader))
	return r, e, leader, standby
}

// at does something the first time that a call reaches a point, and lets it go on.
func (r *rig) at(point string, do func()) {
	var once sync.Once
	r.gate.Store(new(func(reached string) bool {
		if reached == point {
			once.Do(do)
		}
		return true
	}))
}

func TestTheLeaderIsKilledDuringALaunch(t *testing.T) {
	t.Parallel()
	r, _, leader, standby := pair(t)
	r.at("after RunInstances", func() { leader.end(syscall.SIGKILL) })
	r.submit("", 5, time.Hour)
	r.await("the standby has the hosts", standby.has(5))
	r.finish()
}

func TestTheLeaderIsFrozenPastItsLease(t *testing.T) {
	t.Parallel()
	r, _, leader, standby := pair(t)
	pid := leader.pid()
	r.at("after RunInstances", func() { r.must(syscall.Kill(pid, syscall.SIGSTOP)) })
	r.submit("", 5, time.Hour)
	r.await("the standby has the hosts", standby.has(5))

	// It wakes to the answer of its launch, and to jobs that it would buy for.
	standby.hold()
	r.submit("other", 5, time.Hour)
	r.must(syscall.Kill(pid, syscall.SIGCONT))
	r.await("it stands by", leader.follows(standby))
	if made := r.Providers[0].Created(); made != 5 {
		t.Errorf("%d instances were made", made)
	}

	standby.end(syscall.SIGTERM)
	r.await("it leads again", leader.has(5))
	leader.wantHeld()
	_, err := leader.Steer(t.Context(), api.Steering{Verb: api.Release, Template: "small"})
	r.must(err)
	r.await("the other jobs run", r.running(10))
	r.finish()
}

func TestEtcdGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	r, e, leader, standby := pair(t)
	r.submit("", 3, time.Hour)
	r.await("the leader has the hosts", leader.has(3))
	e.Stop()
	r.submit("other", 2, time.Hour)
	r.await("the leader stands down", func() bool { return !leader.leads() })
	if made := r.Providers[0].Created(); made != 3 || standby.leads() {
		t.Errorf("with no etcd, %d instances were made; the standby leads: %v", made, standby.leads())
	}
	e.Start()
	r.await("the other jobs run", r.running(5))
	r.finish()
}

func TestTheStateMovesToEtcdAndBack(t *testing.T) {
	r, d := working(t, nil)
	d.hold()
	d.end(syscall.SIGTERM)
	r.useEtcd()
	_, err := d.run("store", "copy", "bbolt", "etcd")
	r.must(err)

	elsewhere := r.newDaemon().start()
	r.await("the hosts are in etcd", elsewhere.has(3))
	if output, err := d.run("store", "copy", "bbolt", "etcd", "--force"); err == nil || !strings.Contains(output, "stop every daemon first") {
		t.Errorf("a copy under a leader printed %q", output)
	}
	_, err = elsewhere.run("store", "copy", "etcd", "bbolt")
	r.must(err)
	elsewhere.end(syscall.SIGTERM)

	delete(r.Settings, "EBROKERD_ETCD_ENDPOINTS")
	r.Write()
	r.await("the hosts are in bbolt", elsewhere.start().has(3))
	elsewhere.wantHeld()
	r.finish()
}

func BenchmarkTakeover(b *testing.B) {
	r, _, leader, standby := pair(b)
	var longest time.Duration
	for b.Loop() {
		leader.end(syscall.SIGKILL)
		began := time.Now()
		r.await("the standby leads", standby.leads)
		longest = max(longest, time.Since(began))
		leader, standby = standby, leader.start()
	}
	b.ReportMetric(longest.Seconds(), "longest-s")
	if longest > 15*time.Second {
		b.Errorf("a takeover took %v", longest)
	}
}
