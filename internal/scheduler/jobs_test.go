package scheduler_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// anyJob sets fields by reflection, so that one added to Job and not packed fails here.
func anyJob(t *rapid.T) (job scheduler.Job) {
	for field, value := range reflect.ValueOf(&job).Elem().Fields() {
		n := rapid.IntRange(0, 7).Draw(t, field.Name)
		switch p := value.Addr().Interface().(type) {
		case *string:
			*p = "abcdefg"[:n]
		case *int:
			*p = n
		case *bool:
			*p = n > 3
		case *time.Time:
			if n > 0 {
				*p = time.UnixMicro(int64(n) << 48).UTC()
			}
		case **scheduler.Ways:
			if n > 3 {
				*p = &scheduler.Ways{{{Slots: n}}}
			}
		default:
			t.Fatalf("%s is of a new type", field.Name)
		}
	}
	return job
}

func TestAListGivesBackItsJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(anyJob), 1, 30).Draw(t, "jobs")
		twin := want[0]
		twin.ID, twin.Count, twin.PendingSince = "twin", 99, time.Time{}
		want = append(want, twin)
		list := scheduler.List(want...)
		if diff := cmp.Diff(want, list.Unpack()); diff != "" {
			t.Fatal(diff)
		}
		for i, job := range want {
			job.ID, job.Count, job.PendingSince, job.Reason = twin.ID, twin.Count, twin.PendingSince, twin.Reason
			if got := list.Alike(i, len(want)-1); got != (job == twin) {
				t.Fatalf("Alike says %v of %+v and %+v", got, want[i], twin)
			}
		}
	})
}

func TestAListKeepsMoreTextsThanItRemembers(t *testing.T) {
	const texts = 70_000
	var list scheduler.Jobs
	for i := range 2 * texts {
		list.Add(scheduler.Job{Select: fmt.Sprint("mem>", i%texts)})
	}
	for i := range texts {
		if got, want := list.At(i+texts).Select, fmt.Sprint("mem>", i); got != want || !list.Alike(i, i+texts) {
			t.Fatalf("job %d selects %s, not %s, or is unlike its twin", i+texts, got, want)
		}
	}
}

func TestAHugeAmountStaysHuge(t *testing.T) {
	list := scheduler.List(scheduler.Job{Count: 1 << 32, MemMB: 1<<32 + 1, HostMemMB: 1 << 31})
	if diff := cmp.Diff(scheduler.Job{Count: math.MaxInt32, MemMB: math.MaxInt32, HostMemMB: math.MaxInt32}, list.At(0)); diff != "" {
		t.Error(diff)
	}
}

func TestAJobIsChangedInPlace(t *testing.T) {
	jobs := scheduler.List(scheduler.Job{ID: "1", Count: 9}, scheduler.Job{ID: "2", Count: 9}, scheduler.Job{ID: "3", Count: 9})
	jobs.SetCount(0, 4)
	jobs.Block(1, "it is held")
	want := []scheduler.Job{{ID: "1", Count: 4}, {ID: "2", Count: 9, Blocked: "it is held"}, {ID: "3", Count: 9}}
	if diff := cmp.Diff(want, jobs.Unpack()); diff != "" {
		t.Error(diff)
	}
}
