package scheduler

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/command"
)

func TestARefinementThatFailsGivesANoticeThatLasts(t *testing.T) {
	for want, read := range map[string]func(context.Context) error{
		"": func(context.Context) error { return nil },
		"#:#:# no job #": func(context.Context) error {
			return &command.Error{Command: "show 17", Stderr: "10:00:05 no job 17\n", Err: errors.New("exit status 1")}
		},
		"exit status 1": func(context.Context) error {
			return &command.Error{Command: "show 17", Err: errors.New("exit status 1")}
		},
		"line # is cut off": func(context.Context) error { return errors.New("line 40 is cut off") },
		"it takes too long": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var o Observation
			worked := o.Refine(ctx, Refinement{"show", "limits are not counted"}, read)
			if worked != (want == "") || worked != (o.Notices == nil) || ctx.Err() != nil {
				t.Fatalf("%q: it worked: %v, with the notices %v, and the observation's context has %v", want, worked, o.Notices, ctx.Err())
			}
			if !worked && o.Notices[0] != (Notice{CodeDemandUnrefined, "show fails, so limits are not counted: " + want}) {
				t.Errorf("the notice is %v, want the cause %q", o.Notices[0], want)
			}
		})
	}
}
