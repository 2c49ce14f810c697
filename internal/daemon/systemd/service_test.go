package systemd

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/api"
)

const (
	fed  = "WATCHDOG=1"
	idle = "STATUS=hosts: 0 coming, 0 allocated, 0 leaving"
)

// unit is a daemon, and the systemd that listens to it.
type unit struct {
	t                *testing.T
	stuck, standsBy  atomic.Bool
	hangUp           chan os.Signal
	reloadFinishesAs chan error
	stop             func()

	mu      sync.Mutex
	notices []string
}

func start(t *testing.T, watchdog time.Duration) *unit {
	ctx, stop := context.WithCancel(t.Context())
	u := &unit{t: t, hangUp: make(chan os.Signal), reloadFinishesAs: make(chan error), stop: stop}
	s := &service{Daemon: u, log: slog.New(slog.DiscardHandler), watchdog: watchdog, notify: func(notice string) {
		u.mu.Lock()
		defer u.mu.Unlock()
		first, _, _ := strings.Cut(notice, "\n")
		u.notices = append(u.notices, first)
	}}
	go s.serve(ctx, u.hangUp)
	return u
}

func (u *unit) Ping(ctx context.Context) error {
	if u.stuck.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (u *unit) View(context.Context, ...api.Section) (api.View, error) {
	if u.standsBy.Load() {
		return api.View{}, errors.New("the leader is on\nb")
	}
	return api.View{}, nil
}

func (u *unit) Reload(context.Context) (api.Reload, error) { return api.Reload{}, <-u.reloadFinishesAs }

// hears lets time pass, and checks the first lines of the notices since the last check.
func (u *unit) hears(within time.Duration, want ...string) {
	u.t.Helper()
	time.Sleep(within)
	synctest.Wait()
	u.mu.Lock()
	defer u.mu.Unlock()
	if diff := cmp.Diff(want, u.notices); diff != "" {
		u.t.Errorf("notices (-want +got):\n%s", diff)
	}
	u.notices = nil
}

func TestTheWatchdogIsFedOnlyWhileTheLoopAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := start(t, 4*time.Second)
		u.hears(0, "READY=1", fed, idle)
		u.hears(2*time.Second, fed, fed)
		u.stuck.Store(true)
		u.hears(time.Hour, "STATUS=the loop does not answer")
		u.stuck.Store(false)
		u.hears(time.Second, fed, idle)
		u.stop()
		u.hears(time.Hour, "STOPPING=1")
	})
}

func TestAStandbyIsFed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := start(t, time.Hour)
		u.hears(0, "READY=1", fed, idle)
		u.standsBy.Store(true)
		u.hears(2*longestBeat, fed, `STATUS=the leader is on\nb`, fed)
	})
}

func TestAReloadIsAnnouncedAndStarvesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := start(t, 4*time.Second)
		u.hears(0, "READY=1", fed, idle)
		for _, outcome := range []error{nil, errors.New("the store cannot be written")} {
			u.hangUp <- syscall.SIGHUP
			u.hears(2*time.Second, "RELOADING=1", fed, fed)
			u.reloadFinishesAs <- outcome
			u.hears(0, "READY=1")
		}
	})
}

func TestNoWatchdogIsFedUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { start(t, 0).hears(time.Hour, "READY=1", idle) })
}

func TestTheStatusNamesWhatStopsWork(t *testing.T) {
	got := summarize(api.View{
		Summary:     []api.Census{{Launching: 1, Booting: 2, Allocated: 10, Done: 99}, {Allocated: 20, Draining: 4, Returning: 1}},
		Paused:      api.Paused{Launches: true, Returns: true},
		Observation: api.Reading{Failure: "squeue: exit status 1"},
		Providers:   []api.Provider{{Name: "aws"}, {Name: "azure", Snapshot: api.Reading{Failure: "expired"}}},
	})
	want := "hosts: 3 coming, 30 allocated, 5 leaving; launches are paused; returns are paused; " +
		"the scheduler cannot be observed; azure cannot be listed"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
