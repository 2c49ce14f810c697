package process_test

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

// The daemon is stopped just as an observation shows its host closed and empty.
func TestAHostThatIsOpenedWhileTheDaemonIsStoppedKeepsItsJob(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addCloud(trial.AWS)
	d := r.newDaemon().start()
	var closed, seenClosed atomic.Bool
	var once sync.Once
	stopped := make(chan struct{})
	r.gate.Store(new(func(point string) bool {
		switch {
		case point == "after close":
			closed.Store(true)
		case point == "before observe" && closed.Load():
			seenClosed.Store(true)
		case point == "after observe" && seenClosed.Load():
			once.Do(func() {
				_ = syscall.Kill(d.pid(), syscall.SIGSTOP) // if it has died, the test fails below
				close(stopped)
			})
		}
		return true
	}))
	r.submit("", 1, 100*time.Millisecond)
	select {
	case <-stopped:
	case <-time.After(patience):
		t.Fatal("no host was closed")
	}

	host := r.Providers[0].Live()[0]
	r.must(r.queue.Act(context.Background(), scheduler.Open, []scheduler.Target{{InstanceID: host.ID}}))
	r.submit("", 1, 3*time.Second)
	time.Sleep(time.Second)
	r.must(syscall.Kill(d.pid(), syscall.SIGCONT))
	r.await("the cluster is empty", r.empty)
	r.wantNoHarm()
}
