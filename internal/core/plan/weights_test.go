package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

// sizedSite has one template, "fleet", of 4 slots, 16000 MB and 4 GPUs, with types of some weights.
func sizedSite(pending jobs, weights ...int) site {
	s := newSite(offers{{name: "fleet", slots: 4, mem: 16000, gpus: 4, zones: "north"}}, pending)
	weigh(s.Templates[0], weights...)
	return s
}

func (s site) addInstance(stage fleet.Stage, shape templates.Shape) {
	s.add("fleet", fleet.Room{Stage: stage, Location: "north"})
	s.Rooms[len(s.Rooms)-1].Shape = shape
}

// wantTypes checks a plan's orders, which read as in "1 of w4 w2, 3 of w4".
func wantTypes(t *testing.T, s site, want string) {
	t.Helper()
	var orders []string
	for _, o := range s.plan().Orders {
		text := fmt.Sprint(o.Hosts, " of")
		for _, p := range o.Pools {
			text += " " + p.Type
		}
		orders = append(orders, text)
	}
	if got := strings.Join(orders, ", "); got != want {
		t.Errorf("ordered %q, want %q", got, want)
	}
}

// largeJobs each need the type of weight 4, and are told what they lack in these words.
var largeJobs = map[string]job{
	"1 slot, 12000 MB":             {MemMB: 12000},
	"2 slots, 10000 MB":            {Slots: 2, SlotsPerHost: 2, HostMemMB: 10000},
	"1 slot, 9000 MB":              {Slots: 2, HostMemMB: 9000},
	"1 slot, 4 GPUs":               {GPUs: 4},
	"1 slot for select[ncpus>=4]":  {Select: "ncpus>=4"},
	"1 slot for select[mem>12000]": {Select: "mem>12000"},
	"1 slot for select[ngpus>2]":   {Slots: 2, Select: "ngpus>2"},
}

func TestOnlyTypesThatHoldAJobAreOrdered(t *testing.T) {
	for lack, large := range largeJobs {
		t.Run(lack, func(t *testing.T) {
			wantTypes(t, sizedSite(jobs{large}, 4, 2, 1), "1 of w4")

			s := sizedSite(jobs{{}, large}, 4, 2, 1)
			s.sellOutHeaviest()
			wantTypes(t, s, "1 of w2 w1")
			wantWhy(t, s, "2", "aws/fleet has no type of "+lack+" that is not held (InsufficientInstanceCapacity) [+10m0s]")
		})
	}
}

func TestASmallInstanceIsNoRoomForALargeJob(t *testing.T) {
	for lack, large := range largeJobs {
		t.Run(lack, func(t *testing.T) {
			for _, stage := range []fleet.Stage{fleet.Coming, fleet.Open} {
				// The second has the template's figures, as a launch has, or an instance of an unknown type.
				for _, shape := range []templates.Shape{{Slots: 2, MemMB: 8192, GPUs: 2}, {Slots: 2, MemMB: 16000, GPUs: 4}} {
					s := sizedSite(jobs{large}, 4, 2, 1)
					s.addInstance(stage, shape)
					wantTypes(t, s, "1 of w4")
				}
			}
		})
	}
}

func TestAnInstanceSmallerThanItsShareIsNotBoughtAgain(t *testing.T) {
	for lack, large := range largeJobs {
		t.Run(lack, func(t *testing.T) {
			s := sizedSite(jobs{large}, 4, 2, 1)
			s.addInstance(fleet.Open, templates.Shape{Slots: 4, MemMB: 8192, GPUs: 1})
			wantTypes(t, s, "")
			if !s.plan().Claims[0].Ready {
				t.Error("no job is ready for the host, so it would never be returned as useless")
			}
		})
	}
	s := sizedSite(jobs{{MemMB: 12000}}, 4, 2, 1)
	s.addInstance(fleet.Coming, templates.Shape{Slots: 4, MemMB: 8192, GPUs: 4})
	wantWhy(t, s, "1", "aws/fleet gave a host that is too small for it; compare the template's mem and ngpus with its types and their weights")

	s.Templates[0].Shape.MemMB = 0 // a template that states no memory seems to fit any job
	wantTypes(t, s, "")
}

func TestAnInstanceLargerThanItsShareIsUsedInFull(t *testing.T) {
	s := sizedSite(jobs{{MemMB: 12000}}, 4, 2, 1)
	s.addInstance(fleet.Open, templates.Shape{Slots: 2, MemMB: 16384})
	wantTypes(t, s, "")
}

func TestJobsShareAnOrderOnlyIfSomeTypeSuitsAll(t *testing.T) {
	wantTypes(t, sizedSite(jobs{{GPUs: 1}}, 4, 2, 1), "1 of w4 w2 w1")
	wantTypes(t, sizedSite(jobs{{}, {MemMB: 6000}}, 4, 2, 1), "1 of w4 w2")
	wantTypes(t, sizedSite(jobs{{}, {Select: "ncpus==4"}}, 8, 4, 2), "1 of w4")
	wantTypes(t, sizedSite(jobs{{Select: "ncpus<=4"}, {MemMB: 12000}}, 8, 2), "1 of w2, 1 of w8")
	wantTypes(t, sizedSite(jobs{{MemMB: 12000}, {Select: "ncpus<=4"}}, 8, 2), "1 of w8, 1 of w2")
}

func TestAJobThatNoTypeSuitsIsToldSo(t *testing.T) {
	s := sizedSite(jobs{{MemMB: 12000}, {Select: "ncpus>=4"}}, 2, 1)
	wantOutcome(t, s, "2 left")
	wantWhy(t, s, "1", "aws/fleet is too small: it has 2 slots, 8000 MB, 2 GPUs, and the job needs 1 slot, 12000 MB on one host")
	wantWhy(t, s, "2", "aws/fleet has no type of 1 slot for select[ncpus>=4]")
}
