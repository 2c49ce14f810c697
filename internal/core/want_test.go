package core_test

import (
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// wantStates takes those of the hosts that are not done, in alphabetical order.
func (w *world) wantStates(want string) {
	w.t.Helper()
	var states []string
	for _, h := range w.core.View().Hosts {
		if h.State != fleet.Done {
			states = append(states, string(h.State))
		}
	}
	slices.Sort(states)
	if got := strings.Join(states, " "); got != want {
		w.t.Fatalf("at %v the hosts are %q, want %q", w.now.Sub(epoch), got, want)
	}
}

// wantErrors takes the codes of all that have been published.
func (w *world) wantErrors(want ...string) {
	w.t.Helper()
	var codes []string
	for _, e := range w.errors {
		codes = append(codes, e.Code)
	}
	if !slices.Equal(codes, want) {
		w.t.Fatalf("at %v the errors are %q, want %q", w.now.Sub(epoch), codes, want)
	}
}

// wantWhy takes one of a job's reasons.
func (w *world) wantWhy(job, want string) {
	w.t.Helper()
	reasons, _ := w.core.Plan().Why(job)
	for _, r := range reasons {
		if r.String() == want {
			return
		}
	}
	w.t.Fatalf("job %s has no host because %q, want %q", job, reasons, want)
}

func (w *world) wantFinished(jobs int) {
	w.t.Helper()
	if counts := w.queue.Counts(); counts.Finished != jobs || counts.Left() > 0 {
		w.t.Fatalf("at %v the jobs are %+v, want all %d finished", w.now.Sub(epoch), counts, jobs)
	}
}
