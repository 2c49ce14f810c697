package lsf

import (
	"fmt"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestAHostAtWhichBadminStopsFailsOnlyItself(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(&fakeHost{name: "a"}, &fakeHost{name: "bad", stopsBadmin: true}, &fakeHost{name: "c"})
		err := open(testConfig()).Act(t.Context(), scheduler.Close, targets("a", "bad", "c"))
		failsFor(t, err, "i-bad")
		fails(t, err, "Host control failed")
		equal(t, f.changes(), []string{"badmin hclose -C ebroker:draining a bad c", "badmin hclose -C ebroker:draining c"})
	})
}

func TestBadminIsNotRunForEachHostWhenItRefusesAll(t *testing.T) {
	f := newFake(t, false)
	var names, ids []string
	for i := range 50 {
		names, ids = append(names, fmt.Sprint("h", i)), append(ids, fmt.Sprint("i-h", i))
		f.addHosts(&fakeHost{name: names[i], stopsBadmin: true})
	}
	failsFor(t, open(testConfig()).Act(t.Context(), scheduler.Close, targets(names...)), ids...)
	equal(t, len(f.changes()), 10)
}

func TestAHostThatGoesMeanwhileStopsNoOther(t *testing.T) {
	f := newFake(t, false)
	other := &fakeHost{name: "other"}
	f.addHosts(&fakeHost{name: "gone", expires: true}, other)
	check(t, open(testConfig()).Act(t.Context(), scheduler.Close, targets("gone", "other")))
	f.with(func() { equal(t, other.closed, true) })
}

func TestAJobThatCannotBeReadFailsOnlyItsHost(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", closed: true}, &fakeHost{name: "b", closed: true})
	sound := &fakeJob{host: "b"}
	f.submit(&fakeJob{host: "a"}, sound)
	f.can("bjobs -UF", reply{Stdout: sound.long(), Stderr: "Job <1> is not found\n", Exit: 255})
	failsFor(t, open(testConfig()).Act(t.Context(), scheduler.Requeue, targets("a", "b")), "i-a")
	equal(t, f.statuses(), []string{"RUN", "PEND"})
}
