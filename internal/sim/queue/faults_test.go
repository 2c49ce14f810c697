package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func failsOn(id, reason string) func(scheduler.Target) string {
	return func(t scheduler.Target) string {
		if t.InstanceID == id {
			return reason
		}
		return ""
	}
}

func (s *story) wantHosts(minute int, want ...string) {
	s.t.Helper()
	var got []string
	for _, h := range s.Observe(at(minute)).Hosts {
		got = append(got, fmt.Sprintf("%s %s(%s)", h.InstanceID, h.Status, h.Reason))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatal(diff)
	}
}

func TestJobsOfTwoUsersOrReasonsAreListedApart(t *testing.T) {
	s := newStory(t, false)
	s.backlog.mostAlike = 1
	s.submit(0,
		scheduler.Job{ID: "a", User: "ann", Reason: "Resources"},
		scheduler.Job{ID: "b", User: "bob", Reason: "Resources"},
		scheduler.Job{ID: "c", User: "bob", Reason: "Licenses"})
	var got []string
	for j := range s.Observe(epoch).Jobs.All() {
		got = append(got, j.User+" "+j.Reason)
	}
	if diff := cmp.Diff([]string{"ann Resources", "bob Resources", "bob Licenses"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestJobThatNeverStartsHoldsUpNoOther(t *testing.T) {
	s := newStory(t, false, target("h", 1))
	if err := s.Submit(epoch, Job{Job: scheduler.Job{ID: "stuck"}, RunTime: time.Minute, NeverStarts: true}); err != nil {
		t.Fatal(err)
	}
	s.submit(1, scheduler.Job{ID: "a"})
	s.want(99, Counts{Submitted: 2, Finished: 1, Pending: 1}, "1 started a h", "11 finished a h")
	want := scheduler.List(scheduler.Job{ID: "stuck", Count: 1, Slots: 1, PendingSince: epoch})
	if diff := cmp.Diff(want, s.Observe(at(99)).Jobs); diff != "" {
		t.Error(diff)
	}
	s.WithdrawAll(at(99))
	s.want(99, Counts{Submitted: 2, Finished: 1})
}

func TestUnfitHostJoinsClosed(t *testing.T) {
	s := newStory(t, false)
	s.options.Unfit = failsOn("h", "no /home")
	s.submit(0, scheduler.Job{ID: "a"})
	s.Join(at(1), target("h", 1), target("g", 1))
	s.want(1, Counts{Submitted: 1, Running: 1}, "1 started a g")
	s.wantHosts(1, "h closed(no /home)", "g ok()")
}

func TestFailingPrologClosesItsHost(t *testing.T) {
	s := newStory(t, false, target("g", 1), target("h", 1))
	s.options.Prolog = failsOn("h", "Prolog error")
	s.wantHosts(0, "g ok()", "h ok()")
	s.submit(1, scheduler.Job{ID: "a", Slots: 2})
	s.want(1, Counts{Submitted: 1, Pending: 1})
	s.wantHosts(1, "g ok()", "h closed(Prolog error)")
	s.Join(at(2), target("i", 1))
	s.want(2, Counts{Submitted: 1, Running: 1}, "2 started a g+i")
}

func TestAnAdministratorReopensAHost(t *testing.T) {
	s := newStory(t, false, target("h", 1))
	s.CloseFor(at(1), "h", "bad disk")
	s.submit(1, scheduler.Job{ID: "a"})
	s.Reopen(at(3), "h")
	s.wantHosts(3, "h ok()")
	s.want(3, Counts{Submitted: 1, Running: 1}, "3 started a h")
}
