package plan_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

var (
	serves  = &scheduler.Service{Queues: []string{"normal"}, Attributes: []templates.Attribute{{Name: "onsite", Kind: templates.Boolean, Number: 1}}}
	justNow = now.Add(-time.Second)
	longAgo = now.Add(-time.Hour)
)

func own(slots, used int, freed time.Time) fleet.OwnRoom {
	return fleet.OwnRoom{Serves: serves, Shape: templates.Shape{Slots: slots, MemMB: 1000 * slots}, Used: templates.Shape{Slots: used}, FreedAt: freed}
}

func owning(rooms ...fleet.OwnRoom) func(site) {
	return func(s site) { s.Own, s.Config.Timing.Dispatch = rooms, 2*time.Minute }
}

// young makes jobs that have just been submitted to the queue that own hosts serve.
func young(list ...job) jobs {
	for i := range list {
		list[i].Queue, list[i].PendingSince = "normal", justNow
	}
	return list
}

func TestOwnHostsAreRoomUntilTheSchedulerHasHadItsTurn(t *testing.T) {
	empty := owning(own(64, 0, longAgo))
	old := job{Count: 40, Queue: "normal", PendingSince: longAgo}
	unconsidered := old
	unconsidered.Unconsidered = true
	tell(t, map[string]story{
		"new jobs":                      {four, young(job{Count: 40}), empty, ""},
		"only as many as fit":           {four, young(job{Count: 40}), owning(own(16, 8, longAgo), own(8, 4, longAgo)), "7 four"},
		"by memory too":                 {four, young(job{Count: 40, MemMB: 2000}), empty, "2 four"},
		"jobs that have had their turn": {four, jobs{old}, empty, "10 four"},
		"unless the room is new":        {four, jobs{old}, owning(own(64, 0, longAgo), own(8, 0, justNow)), "8 four"},
		"or it has not looked at them":  {four, jobs{unconsidered}, empty, ""},
		"or their age is not known":     {four, jobs{{Count: 40, Queue: "normal"}}, empty, ""},
		"a class that it has declined": {four, young(job{Count: 40}), func(s site) {
			empty(s)
			s.DeclinedOwn = map[scheduler.Class]bool{{Owner: scheduler.Owner{Queue: "normal"}, Slots: 1}: true}
		}, "10 four"},
	})
}

func TestAnOwnHostIsRoomOnlyForJobsThatMayUseIt(t *testing.T) {
	flagged := offers{{name: "four", slots: 4, flags: "aws"}}
	empty := owning(own(64, 0, longAgo))
	tell(t, map[string]story{
		"another queue":           {four, jobs{{Queue: "cloud", PendingSince: justNow}}, empty, "1 four"},
		"one of its other queues": {four, jobs{{Queue: "cloud", OtherQueues: "long,normal", PendingSince: justNow}}, empty, ""},
		"a select[] that fails":   {flagged, young(job{Select: "aws"}), empty, "1 four"},
		"one that holds":          {flagged, young(job{Select: "aws || onsite"}), empty, ""},
		"one for own hosts":       {flagged, young(job{Select: "aws", OwnSelect: "onsite"}, job{OwnSelect: "0"}), empty, "1 four"},
		"an exclusive job":        {four, young(job{}, job{Count: 3, Exclusive: true}), owning(own(8, 0, longAgo), own(8, 0, longAgo), own(8, 1, longAgo)), "2 four"},
		"a job of several hosts":  {four, young(job{Count: 2, Slots: 12}), owning(own(8, 0, longAgo), own(8, 2, longAgo)), "3 four(min 3)"},
		"with a share on each":    {four, young(job{Slots: 8, SlotsPerHost: 4}), owning(own(64, 0, longAgo), own(8, 5, longAgo)), "2 four(min 2)"},
		"its second way":          {flagged, young(job{Ways: &scheduler.Ways{{{Slots: 1, Select: "aws"}}, {{Slots: 1, Select: "onsite"}}}}), empty, ""},
	})
	s := newSite(four, young(job{}))
	empty(s)
	wantWhy(t, s, "1", "it fits free room on the site's own hosts, and the scheduler has not had its turn yet")
}
