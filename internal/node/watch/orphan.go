package watch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"
)

// Orphan shuts down a host that for a time has run no job, had nobody logged in,
// and been no member of its cluster. If it cannot tell one of these, the host
// stays up.
type Orphan struct {
	After time.Duration
	// Ask returns nil for a member. It may return [ErrNoMember] or [ErrCannotAsk].
	Ask func(context.Context) error
	// Busy must work without the scheduler.
	Busy     func() (bool, error)
	LoggedIn func() (bool, error)
	Shutdown func(context.Context) error
	Log      *slog.Logger

	// answered says that Ask has worked. Until it has, its silence proves nothing.
	answered bool
}

// Run returns when Shutdown has succeeded or ctx has ended.
func (o *Orphan) Run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Each host asks its scheduler once a minute, or more often if After is short.
	interval := min(o.After/4, time.Minute)
	running := &uptime{longestGap: interval}
	go running.keep(ctx)
	var (
		since  time.Time // when the logged state began
		logged state
	)
	for ok := true; ok; ok = pause(ctx, interval) {
		now, cause := o.look(ctx)
		if ctx.Err() != nil {
			return
		}
		if now != logged {
			o.log(now, cause)
			logged, since = now, time.Now()
		}
		watched := min(time.Since(since), running.read())
		if now != orphaned || watched < o.After {
			continue
		}
		o.Log.Warn("shutting down", "orphanedFor", watched.Round(time.Second))
		err := o.Shutdown(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		o.Log.Error("the shutdown failed, and will be tried again", "cause", err)
	}
}

// state is what one round finds, in the words of the log.
type state string

const (
	member   state = "this host is a member of the cluster"
	working  state = "this host is not seen in the cluster, but a job runs here"
	visited  state = "this host is not seen in the cluster, but someone is logged in"
	unproven state = "the scheduler has never answered, which proves nothing, so this host stays"
	unknown  state = "cannot tell whether this host is needed, so it stays"
	orphaned state = "this host is not seen in the cluster, no job runs here, and nobody is logged in"
)

// look reads the host itself last: asking can be slow, and a shutdown may follow.
func (o *Orphan) look(ctx context.Context) (state, error) {
	answer := o.Ask(ctx)
	o.answered = o.answered || answer == nil || errors.Is(answer, ErrNoMember)
	switch {
	case answer == nil:
		return member, nil
	case errors.Is(answer, ErrCannotAsk):
		return unknown, answer
	case !o.answered:
		return unproven, answer
	}
	loggedIn, loginErr := o.LoggedIn()
	busy, jobErr := o.Busy()
	switch doubt := cmp.Or(jobErr, loginErr); {
	case busy:
		return working, answer
	case loggedIn:
		return visited, answer
	case doubt != nil:
		return unknown, doubt
	}
	return orphaned, answer
}

func (o *Orphan) log(s state, cause error) {
	if cause == nil {
		o.Log.Info(string(s))
	} else {
		o.Log.Warn(string(s), "cause", cause)
	}
}
