package ordeal_test

import (
	"testing"
	"time"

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
