package queue

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

func TestAnOwnHostTakesTheJobsOfItsQueues(t *testing.T) {
	s := newStory(t, false)
	s.AddOwn(epoch, OwnHost{Name: "own", Shape: templates.Shape{Slots: 9}, Serves: &scheduler.Service{
		Queues: []string{"local"}, Attributes: []templates.Attribute{{Name: "fast", Kind: templates.Boolean, Number: 1}},
	}})
	s.submit(0,
		scheduler.Job{ID: "cloud", Queue: "cloud"},
		scheduler.Job{ID: "local", Queue: "local", Select: "fast"},
		scheduler.Job{ID: "either", Queue: "cloud", OtherQueues: "short,local"},
		scheduler.Job{ID: "choosy", Queue: "local", Select: "aws"},
		scheduler.Job{ID: "excused", Queue: "local", Select: "aws", OwnSelect: "1"},
		scheduler.Job{ID: "barred", Queue: "local", OwnSelect: "0"})
	s.want(0, Counts{Submitted: 6, Running: 3, Pending: 3}, "0 started local own", "0 started either own", "0 started excused own")
}

func TestJobsWaitForTheSchedulersTurn(t *testing.T) {
	s := newStory(t, false, target("h", 2))
	s.options.DispatchDelay = 3 * time.Minute
	s.submit(1, scheduler.Job{ID: "a"})
	s.submit(3, scheduler.Job{ID: "b"}, scheduler.Job{ID: "c"})
	s.want(3, Counts{Submitted: 3, Pending: 3})
	if next, _ := s.Next(); !next.Equal(at(4)) {
		t.Errorf("the next event is at %s, want the turn at %s", next, at(4))
	}
	s.want(99, Counts{Submitted: 3, Finished: 3},
		"4 started a h", "4 started b h", "14 finished a h", "14 finished b h", "17 started c h", "27 finished c h")
	if _, due := s.Next(); due {
		t.Error("something is still to come")
	}
}
