// Package systemd makes the daemon a good service: it tells systemd how the
// daemon is doing, and writes logs in the journal's form. Without systemd the
// notices go nowhere.
package systemd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// longestBeat is the most time between two looks at the daemon.
const longestBeat = 5 * time.Second

// Daemon is a broker, leading or standing by.
type Daemon interface {
	// Ping returns nil once the loop has shown that it is not stuck.
	Ping(context.Context) error
	// View fails on a standby, and its error then serves as the status.
	View(context.Context, ...api.Section) (api.View, error)
	Reload(context.Context) (api.Reload, error)
}

// Serve announces a daemon that is ready, and speaks for it until ctx ends: it
// feeds the watchdog for as long as the loop answers, keeps the status line
// current, and reloads at each signal.
func Serve(ctx context.Context, d Daemon, reload <-chan os.Signal, log *slog.Logger) {
	watchdog, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("systemd's watchdog will not be fed", "error", err)
	}
	var complain sync.Once
	s := &service{Daemon: d, log: log, watchdog: watchdog, notify: func(notice string) {
		if _, err := daemon.SdNotify(false, notice); err != nil {
			complain.Do(func() { log.Warn("systemd cannot be notified", "error", err) })
		}
	}}
	s.serve(ctx, reload)
}

type service struct {
	Daemon
	log *slog.Logger
	// watchdog is how long systemd waits for a sign of life, or 0 if it wants none.
	watchdog time.Duration
	notify   func(notice string)
}

func (s *service) serve(ctx context.Context, reload <-chan os.Signal) {
	s.notify(daemon.SdNotifyReady)
	// Apart from the rest, so that a slow reload cannot starve the watchdog.
	var watching sync.WaitGroup
	watching.Go(func() { s.watch(ctx) })
	for {
		select {
		case <-reload:
			s.reload(ctx)
		case <-ctx.Done():
			watching.Wait()
			s.notify(daemon.SdNotifyStopping + "\nSTATUS=stopping, and leaving its hosts running")
			return
		}
	}
}

func (s *service) reload(ctx context.Context) {
	s.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	_, err := s.Reload(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		s.log.Error("the configuration was not reloaded: " + err.Error())
	}
	s.notify(daemon.SdNotifyReady)
}

func (s *service) watch(ctx context.Context) {
	beat := min(cmp.Or(s.watchdog/4, longestBeat), longestBeat)
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for shown := ""; ; {
		status := s.look(ctx, beat)
		if status != shown && ctx.Err() == nil {
			shown = status
			s.notify("STATUS=" + table.Text(status)) // a line break would begin another notice
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// look feeds the watchdog if the loop answers in time, and returns the status.
func (s *service) look(ctx context.Context, limit time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if s.Ping(ctx) != nil {
		return "the loop does not answer"
	}
	if s.watchdog > 0 {
		s.notify(daemon.SdNotifyWatchdog)
	}
	view, err := s.View(ctx, api.Providers, api.Summary)
	if err != nil {
		return err.Error()
	}
	return summarize(view)
}

// summarize counts the hosts, and names whatever keeps the daemon from its work.
func summarize(v api.View) string {
	var coming, allocated, leaving int
	for _, c := range v.Summary {
		coming += c.Launching + c.Booting
		allocated += c.Allocated
		leaving += c.Draining + c.Returning
	}
	parts := []string{fmt.Sprintf("hosts: %d coming, %d allocated, %d leaving", coming, allocated, leaving)}
	if v.DryRun {
		parts[0] = "dry run; " + parts[0]
	}
	if v.Paused.Launches {
		parts = append(parts, "launches are paused")
	}
	if v.Paused.Returns {
		parts = append(parts, "returns are paused")
	}
	if v.Observation.Failure != "" {
		parts = append(parts, "the scheduler cannot be observed")
	}
	for _, p := range v.Providers {
		if p.Snapshot.Failure != "" {
			parts = append(parts, p.Name+" cannot be listed")
		}
	}
	return strings.Join(parts, "; ")
}
