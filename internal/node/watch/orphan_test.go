package watch

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// span is from one minute of a test up to another.
type span [2]int

func TestWhenAnOrphanShutsDown(t *testing.T) {
	const day = 24 * 60
	for name, c := range map[string]struct {
		answers, cannotAsk, busy, blind, shutdownFails span
		// want are the minutes at which a shutdown is tried.
		want []int
	}{
		"never reached":                  {want: []int{60}},
		"idle, and attended":             {answers: span{0, day}},
		"the scheduler dies":             {answers: span{0, 100}, want: []int{160}},
		"one answer starts the time new": {answers: span{59, 60}, want: []int{120}},
		"a job outlives the scheduler":   {busy: span{0, 600}, want: []int{660}},
		"a job at the last moment":       {busy: span{60, day}},
		"the processes cannot be read":   {blind: span{30, 200}, want: []int{260}},
		"the question cannot be asked":   {cannotAsk: span{0, day}},
		"the shutdown fails twice":       {shutdownFails: span{0, 62}, want: []int{60, 61, 62}},
		"an answer after a failed try":   {shutdownFails: span{0, day}, answers: span{61, day}, want: []int{60}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			minute := func() int { return int(time.Since(start).Minutes()) }
			in := func(s span) bool { return s[0] <= minute() && minute() < s[1] }
			failIn := func(s span) error {
				if in(s) {
					return errors.New("failed")
				}
				return nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), day*time.Minute-time.Second)
			defer cancel()
			var got []int
			Orphan{
				After: time.Hour,
				Ask: func(context.Context) error {
					switch {
					case in(c.answers):
						return nil
					case in(c.cannotAsk):
						return ErrCannotAsk
					}
					return errors.New("no answer")
				},
				Busy: func() (bool, error) { return in(c.busy), failIn(c.blind) },
				Shutdown: func(context.Context) error {
					got = append(got, minute())
					return failIn(c.shutdownFails)
				},
				Log: slog.New(slog.DiscardHandler),
			}.Run(ctx)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}

func TestAMissingProgramSaysNothingOfTheScheduler(t *testing.T) {
	for question, want := range map[Shell]bool{"exit 255": false, "no-such-program": true, "/": true} {
		if err := question.Ask(t.Context()); err == nil || errors.Is(err, ErrCannotAsk) != want {
			t.Errorf("%s: got %v", question, err)
		}
	}
}
