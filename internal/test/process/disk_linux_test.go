package process_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"golang.org/x/sys/unix"
)

// The kernel refuses the daemon's writes, as it would on a full disk.
func TestNothingIsLaunchedThatCouldNotBeRecorded(t *testing.T) {
	r, d := working(t, nil)
	limit := func(bytes uint64) {
		r.must(unix.Prlimit(d.pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(0)
	r.submit("other", 2, time.Hour)
	r.await("the failure shows", func() bool { return d.reported("StoreFailed") })
	if made := r.Providers[0].Created(); made != 3 {
		t.Errorf("%d instances were made", made)
	}
	limit(unix.RLIM_INFINITY)
	r.await("the new jobs run", r.running(5))
	r.finish()
}

func TestAnUnwritableStateFolderStopsTheStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addCloud(trial.AWS)
	d := r.newDaemon()
	for _, etcd := range []string{"", fmt.Sprint("127.0.0.1:", testenv.FreePort(t))} {
		// Even root cannot write there.
		d.refusesToStart("EBROKERD_STATE_DIR /proc", "EBROKERD_STATE_DIR=/proc", "EBROKERD_ETCD_ENDPOINTS="+etcd)
	}
}
