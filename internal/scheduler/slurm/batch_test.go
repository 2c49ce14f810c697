package slurm

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

var errRefused = errors.New("refused")

func failsFor(t *testing.T, err error, ids ...string) {
	t.Helper()
	if partial, ok := errors.AsType[*scheduler.PartialError](err); !ok || !slices.Equal(partial.InstanceIDs, ids) {
		t.Errorf("the error is %#v, want one for %q alone", err, ids)
	}
}

// refuseOnce fails the first command that has some words, and has Slurm print something else from then on.
func (f *fake) refuseOnce(words, what, prints string) {
	f.refuse = func(line string) error {
		if !strings.Contains(line, words) {
			return nil
		}
		f.prints[what], f.refuse = prints, nil
		return errRefused
	}
}

func (f *fake) wantLast(t *testing.T, want string) {
	t.Helper()
	if got := f.changed(); !strings.HasPrefix(got[len(got)-1], want) {
		t.Errorf("it ran %q, want %q last", got, want)
	}
}

func startedJobs(jobs ...string) string {
	text := heading
	for _, j := range jobs {
		text += strings.ReplaceAll(j, " ", fieldEnd) + recordEnd + "\n"
	}
	return text
}

func TestANodeThatSlurmRefusesStopsNoOther(t *testing.T) {
	for _, tc := range []struct {
		verb                 scheduler.Verb
		refused, state, last string
	}{
		{scheduler.Requeue, "State=DRAIN", "IDLE+DRAIN", "update NodeName=good State=DOWN"},
		{scheduler.Remove, "State=DOWN", "DOWN", "delete NodeName=good"},
	} {
		f, c := newFake()
		bad := nodeLine("bad", "IDLE+DYNAMIC_NORM", "")
		f.prints["node"] = bad + nodeLine("good", "IDLE+DYNAMIC_NORM", "")
		f.refuseOnce(tc.refused, "node", bad+nodeLine("good", tc.state+"+DYNAMIC_NORM", ""))
		failsFor(t, c.Act(t.Context(), tc.verb, []scheduler.Target{target("bad"), target("good")}), "i-bad")
		f.wantLast(t, tc.last)
	}
}

func TestAJobThatStaysFailsOnlyItsNode(t *testing.T) {
	const stuck, once = "1 1 1 bad ", "3 0 1 busy cloud"
	targets := []scheduler.Target{target("bad"), target("busy"), target("good")}
	for refused, jobs := range map[string][]string{
		"scancel": {stuck + "short", once},
		"requeue": {stuck + "cloud", "2 0 1 bad cloud", once},
	} {
		f, c := newFake()
		c.cfg.Queues = []config.Queue{{Name: "short", Reclaim: config.Terminate}}
		f.prints["node"] = nodeLine("bad", "MIXED+DRAIN", "") + nodeLine("busy", "MIXED+DRAIN", "") + nodeLine("good", "MIXED+DRAIN", "")
		f.prints["squeue"] = startedJobs(slices.Concat(jobs, []string{"4 1 1 busy cloud"})...)
		f.refuseOnce(refused, "squeue", startedJobs(jobs...))
		failsFor(t, c.Act(t.Context(), scheduler.Requeue, targets), "i-bad")
		f.wantLast(t, "update NodeName=good State=DOWN")
	}
}
