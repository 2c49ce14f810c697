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
		member, dropped, cannotAsk, busy, blind, loggedIn, noLoginTable, shutdownFails span
		// want are the minutes at which a shutdown is tried.
		want []int
	}{
		"never answered":               {},
		"never joined":                 {dropped: span{0, day}, want: []int{60}},
		"an idle member":               {member: span{0, day}},
		"the scheduler dies":           {member: span{0, 100}, want: []int{160}},
		"the scheduler loses the host": {member: span{0, 100}, dropped: span{100, day}, want: []int{160}},
		"it is lost, and then silence": {dropped: span{0, 30}, want: []int{60}},
		"a late first answer":          {dropped: span{200, day}, want: []int{260}},
		"joining starts the time anew": {dropped: span{0, day}, member: span{59, 60}, want: []int{120}},
		"a job outlives the scheduler": {member: span{0, 1}, busy: span{0, 600}, want: []int{660}},
		"a job at the last moment":     {dropped: span{0, day}, busy: span{60, day}},
		"someone logs in":              {dropped: span{0, day}, loggedIn: span{50, 70}, want: []int{130}},
		"the processes cannot be read": {dropped: span{0, day}, blind: span{30, 200}, want: []int{260}},
		"the logins cannot be read":    {dropped: span{0, day}, noLoginTable: span{0, day}},
		"the command goes missing":     {member: span{0, 5}, cannotAsk: span{5, day}},
		"the shutdown fails twice":     {dropped: span{0, day}, shutdownFails: span{0, 62}, want: []int{60, 61, 62}},
		"it joins after a failed try":  {dropped: span{0, day}, shutdownFails: span{0, day}, member: span{61, day}, want: []int{60}},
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
			orphan := Orphan{
				After: time.Hour,
				Ask: func(context.Context) error {
					switch {
					case in(c.member):
						return nil
					case in(c.dropped):
						return ErrNoMember
					case in(c.cannotAsk):
						return ErrCannotAsk
					}
					return errors.New("no answer")
				},
				Busy:     func() (bool, error) { return in(c.busy), failIn(c.blind) },
				LoggedIn: func() (bool, error) { return in(c.loggedIn), failIn(c.noLoginTable) },
				Shutdown: func(context.Context) error {
					got = append(got, minute())
					return failIn(c.shutdownFails)
				},
				Log: slog.New(slog.DiscardHandler),
			}
			orphan.Run(ctx)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}

func TestABreakStartsTheUptimeAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := uptime{longestGap: time.Minute}
		running.read()
		for _, step := range [][2]time.Duration{{time.Minute, time.Minute}, {time.Hour, 0}, {time.Second, time.Second}} {
			time.Sleep(step[0])
			if got := running.read(); got != step[1] {
				t.Errorf("after a gap of %s: got %s, want %s", step[0], got, step[1])
			}
		}
	})
}

func TestAMissingProgramSaysNothingOfTheScheduler(t *testing.T) {
	for question, want := range map[Shell]bool{"exit 255": false, "no-such-program": true, "/": true} {
		if err := question.Ask(t.Context()); err == nil || errors.Is(err, ErrCannotAsk) != want {
			t.Errorf("%s: got %v", question, err)
		}
	}
}
