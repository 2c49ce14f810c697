package store

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/money"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

func TestEachFlagOfFormat1BecomesItsState(t *testing.T) {
	const when = `"2026-01-05T10:00:00Z"`
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	for old, want := range map[string]fleet.Host{
		`"state":"draining","closure":true`:                      {State: fleet.Draining, Closure: fleet.Closing},
		`"state":"allocated","closure":true`:                     {State: fleet.Allocated, Closure: fleet.Reopening},
		`"terminated":true`:                                      {Termination: fleet.Accepted},
		`"autopsy":true,"terminated":true`:                       {Termination: fleet.ConsoleDue},
		`"admitted":true,"joinedAt":` + when:                     {Membership: fleet.Membership{Stage: fleet.Admitted, JoinedAt: at}},
		`"admitted":true,"removed":true`:                         {Membership: fleet.Membership{Stage: fleet.Removed}},
		`"requeued":true,"evictAt":` + when:                      {Eviction: fleet.Eviction{At: at, Requeued: true}},
		`"prepared":true,"released":true`:                        {Hooks: fleet.Hooks{Before: fleet.HookPassed, After: fleet.HookPassed}},
		`"prepared":true,"returnAt":` + when:                     {Hooks: fleet.Hooks{Before: fleet.HookFailed, ReturnAt: at}},
		`"seen":true,"gang":true,"worked":true,"inherited":true`: {Listed: true, Gang: true, Worked: true, Inherited: true},
		`"bookedTo":` + when + `,"busySince":` + when + `,"busy":[{"from":` + when + `}]`: {
			Usage: money.Usage{BookedTo: at, BusySince: at, Busy: []ledger.Span{{From: at}}},
		},
	} {
		value := []byte("{" + old + "}")
		for range 2 { // a migration that was cut short is run again
			var got fleet.Host
			var err error
			if value, err = hostToFormat2(value); err == nil {
				err = json.Unmarshal(value, &got)
			}
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s gave %s: %v\n%s", old, value, err, diff)
			}
		}
	}
}
