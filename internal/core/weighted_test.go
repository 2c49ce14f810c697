package core_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestALaunchOfSmallTypesIsNoRoomForALargeJob(t *testing.T) {
	w := started(t, site(weighted("a", "mixed", 0, 20, 4)))
	w.cloud("a").soldOut["w4"] = true
	w.submit(scheduler.Job{Count: 10, Slots: 4, SlotsPerHost: 4}, time.Minute)
	w.run(time.Second)

	w.cloud("a").late, w.cloud("a").lag = true, 90*time.Second
	w.submit(scheduler.Job{}, time.Minute)
	w.run(5 * time.Minute)
	if launches, finished := len(w.cloud("a").accepted), w.queue.Counts().Finished; launches != 1 || finished != 1 {
		t.Errorf("%d launches finished %d jobs", launches, finished)
	}
	w.wantWhy("1", "a/mixed has no type of 4 slots that is not held (SoldOut)")
}
