package core_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestAUserWithManyClassesThatNeverStartGetsOneHostAtATime(t *testing.T) {
	w := started(t, site(template("a", "one", 0, 5, 1)))
	w.broken.user = "bob"
	for mb := range 200 {
		w.submit(scheduler.Job{User: "bob", MemMB: 100 + mb}, time.Hour)
	}
	w.run(5 * time.Minute)
	for range 60 {
		w.run(time.Minute)
		if n := len(w.machines()); n > 1 {
			t.Fatalf("at %s there are %d machines", w.now.Sub(epoch), n)
		}
	}
	w.submit(scheduler.Job{User: "ann", Count: 4}, time.Minute)
	w.run(3 * time.Minute)
	if counts := w.queue.Counts(); counts.Finished != 4 {
		t.Errorf("the jobs are %+v, want the other user's 4 finished", counts)
	}
}
