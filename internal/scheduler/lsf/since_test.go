package lsf

import (
	"testing"
	"time"
)

func TestAWaitBeginsWhenTheJobIsFirstSeenFree(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		held, dependent := &fakeJob{status: "PSUSP"}, &fakeJob{dependency: "done(9)", reason: "Job dependency condition not satisfied"}
		f.submit(held, dependent, &fakeJob{})
		c := open(testConfig())
		times := func() (all []time.Time) {
			o, err := c.Observe(t.Context())
			check(t, err)
			for j := range o.Jobs.All() {
				all = append(all, j.PendingSince)
			}
			return all
		}
		times()
		released := time.Now().Truncate(time.Second)
		f.with(func() { held.status, dependent.reason = "PEND", "" })
		f.submit(&fakeJob{submitted: released})
		first := times()
		for _, i := range []int{0, 1, 3} {
			if first[i].Before(released) || first[i].After(time.Now()) {
				t.Errorf("job %d was free at %v, and waits since %v", i+1, released, first[i])
			}
		}
		equal(t, first[2], f.shownTime())
		equal(t, times(), first)
	})
}

func TestEligibleTimeIsUsedWhereLSFTracksIt(t *testing.T) {
	for ineligible, want := range map[string]time.Duration{"3000": 10 * time.Minute, "0": 0, "": 0} {
		c := newWaitClock(newPolicy(testConfig()), nil)
		j := job{id: "1", submitted: submitTime.Format("Jan 2 15:04"), eligible: "600", ineligible: ineligible, request: request{dependent: true}}
		since, _ := c.since(&j, false)
		equal(t, time.Since(since).Round(time.Minute), want)
	}
}

func TestTimeLimits(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.submit(&fakeJob{minutes: "10.5"}, &fakeJob{})
		jobs := observe(t, (&story{queue: "RUNLIMIT = 1:00 5:00"}).config(t)).Jobs.Unpack()
		equal(t, []int{jobs[0].TimeLimitSeconds, jobs[1].TimeLimitSeconds}, []int{630, 3600})
	})
	for _, text := range []string{"00:10:00", "600 second(s)", "10.0"} {
		d, _ := readDuration(text, time.Minute)
		equal(t, d, 10*time.Minute)
	}
}
