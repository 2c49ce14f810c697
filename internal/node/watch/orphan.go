package watch

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Orphan shuts down a host that has run no job and reached no scheduler for a time.
// If it cannot tell either, the host stays up.
type Orphan struct {
	After time.Duration
	// Ask returns nil when the scheduler answers, and may return [ErrCannotAsk].
	Ask func(context.Context) error
	// Busy must work without the scheduler.
	Busy     func() (bool, error)
	Shutdown func(context.Context) error
	Log      *slog.Logger
}

// Run returns when Shutdown has succeeded or ctx has ended.
func (o Orphan) Run(ctx context.Context) {
	// Each host asks its scheduler once a minute, or more often if After is short.
	interval := min(o.After/4, time.Minute)
	var (
		since  time.Time // when the current run of bad rounds began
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
		if now != orphaned || time.Since(since) < o.After {
			continue
		}
		o.Log.Warn("shutting down", "orphanedFor", time.Since(since).Round(time.Second))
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
	attended state = "the scheduler answers"
	working  state = "the scheduler does not answer, but a job runs here"
	unknown  state = "cannot tell whether this host is needed, so it stays"
	orphaned state = "the scheduler does not answer, and no job runs here"
)

// look reads the jobs last: asking can be slow, and a shutdown may follow.
func (o Orphan) look(ctx context.Context) (state, error) {
	silence := o.Ask(ctx)
	switch {
	case silence == nil:
		return attended, nil
	case errors.Is(silence, ErrCannotAsk):
		return unknown, silence
	}
	switch busy, err := o.Busy(); {
	case busy:
		return working, silence
	case err != nil:
		return unknown, err
	}
	return orphaned, silence
}

func (o Orphan) log(s state, cause error) {
	if cause == nil {
		o.Log.Info(string(s))
	} else {
		o.Log.Warn(string(s), "cause", cause)
	}
}
