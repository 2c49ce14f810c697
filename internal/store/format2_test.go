package store

import (
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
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

func TestTheStrikesOfFormat1BecomePartOfItsHolds(t *testing.T) {
	const ten, noon = `"2026-01-05T10:00:00Z"`, `"2026-01-05T12:00:00Z"`
	since, until := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC), time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().UTC()
		b := &Memory{}
		err := b.Write(t.Context(), []Entry{
			{"hold", "a\x1f\x1f\x1f\x1f\x1fauth", []byte(`{"provider":"a","class":"auth","because":"Denied","until":` + noon + `}`)},
			{"strikes", "a\x1f", []byte(`{"provider":"a","failures":7,"holds":4,"heldAt":` + ten + `}`)},
			{"hold", "a\x1f\x1f\x1f\x1f\x1flink", []byte(`{"provider":"a","class":"link","because":"down"}`)},
			{"hold", "a\x1fone\x1f\x1f\x1f\x1ftemplate", []byte(`{"provider":"a","templateId":"one","class":"template","because":"NoImage","until":` + noon + `}`)},
			{"strikes", "a\x1ftwo", []byte(`{"provider":"a","templateId":"two","version":"v","failures":2}`)},
		})
		want := []fleet.Hold{
			{Provider: "a", Class: "auth", Because: "Denied", Since: since, Until: until, Failures: 4},
			{Provider: "a", Class: "link", Because: "down", Until: now},
			{Provider: "a", TemplateID: "one", Class: "template", Because: "NoImage", Since: until, Until: until},
			{Provider: "a", TemplateID: "two", Version: "v", Class: "timeout", Because: "its launches have failed", Since: now, Until: now, Failures: 2, Suspect: true},
		}
		var got []fleet.Hold
		err = errors.Join(err, toFormat2(t.Context(), b), holdTable.load(t.Context(), b, &got, nil))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
		if left, _ := readObjects(t.Context(), b, strikesKind); len(left) > 0 {
			t.Errorf("strikes are left: %v", left)
		}
	})
}
