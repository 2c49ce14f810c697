package schedulertest

import (
	"sync"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

var actionScenarios = []scenario{
	{"closing and opening", closingAndOpening},
	{"which entry is acted on", whichEntryIsActedOn},
	{"a batch that partly fails", aBatchThatPartlyFails},
}

func closingAndOpening(w *world) {
	a := w.join("i-a")[0]
	first := w.run(Job{})[0]
	if h := w.entry(a.Name); !h.Busy() || h.Slots != HostSlots || h.UsedSlots != 1 || h.Exclusive {
		w.Errorf("a host of %d slots with one job is %+v", HostSlots, h)
	}
	w.act(scheduler.Admit, a)
	w.expectHost("admitted again", a, "ok with 1")
	w.act(scheduler.Close, a)
	w.act(scheduler.Admit, a)
	w.expectHost("closed and admitted again", a, "closed with 1")
	equal(w, "the reason of a host that we have closed", w.entry(a.Name).Reason, "")

	// That the other host fills shows that the scheduler has had its turn.
	b := w.join("i-b")[0]
	w.submit(Job{Slots: HostSlots})
	late := w.submit(Job{})
	w.wait("the open host is full", func() bool { return w.entry(b.Name).UsedSlots == HostSlots })
	w.expectHost("full", b, "ok with 1")
	w.expectHost("beside a pending job", a, "closed with 1")
	equal(w, "the job that was there before the closure", w.State(first), Running)
	equal(w, "the job that came after it", w.State(late), Pending)

	w.restart()
	w.act(scheduler.Open, a)
	w.await(Running, late)
	w.awaitHost(a, "ok with 2")
	w.Suspend(first)
	w.await(Suspended, first)
	w.expectHost("with a suspended job", a, "ok with 2")

	w.CloseByHand(b.Name)
	w.awaitHost(b, "closed with 1")
	reason := w.entry(b.Name).Reason
	if reason == "" {
		w.Error("a host that someone else has closed has no reason")
	}
	for _, verb := range []scheduler.Verb{scheduler.Admit, scheduler.Close, scheduler.Open} {
		w.act(verb, b)
		w.expectHost("closed by someone else, after "+string(verb), b, "closed with 1")
		equal(w, "their reason, after "+string(verb), w.entry(b.Name).Reason, reason)
	}
}

func whichEntryIsActedOn(w *world) {
	// Both report one ID, and both must be listed with it.
	twins := w.join("i-same", "i-same")
	a, b := twins[0], twins[1]
	untouched := func(when string) {
		w.Helper()
		w.expectHost(when, a, "ok with 0")
		w.expectHost(when, b, "ok with 0")
	}

	unknown := a
	unknown.Name, unknown.Address, unknown.ListedID = "ip-10-0-0-99", "10.0.0.99", ""
	earlier := a
	earlier.InstanceID, earlier.ListedID = "i-earlier", "i-earlier"
	for _, verb := range []scheduler.Verb{scheduler.Close, scheduler.Open, scheduler.Requeue, scheduler.Remove} {
		w.act(verb)
		w.act(verb, unknown, earlier)
		untouched("after " + string(verb) + " of an unknown host with its ID, and of an earlier one with its name")
	}

	misreporting := b
	misreporting.InstanceID = "i-true"
	w.failsFor(scheduler.Remove, misreporting, unknown)
	untouched("after the removal of an open entry that has another ID")
	w.act(scheduler.Close, unknown, misreporting)
	w.expectHost("whose twin is closed", a, "ok with 0")
	w.expectHost("closed by its name", b, "closed with 0")

	// Calls may overlap, for different hosts.
	var calls sync.WaitGroup
	var errs [3]error
	calls.Go(func() { errs[0] = w.adapter.Act(w.Context(), scheduler.Close, []scheduler.Target{a}) })
	calls.Go(func() { errs[1] = w.adapter.Act(w.Context(), scheduler.Open, []scheduler.Target{misreporting}) })
	calls.Go(func() { _, errs[2] = w.adapter.Observe(w.Context()) })
	calls.Wait()
	equal(w, "the errors of calls that overlap", errs, [3]error{})
	w.expectHost("closed while the other is opened", a, "closed with 0")
	w.awaitHost(b, "ok with 0")

	w.Kill(a.Name)
	w.remove(a)
	w.expectHost("whose twin is removed", b, "ok with 0")
}

func aBatchThatPartlyFails(w *world) {
	both := w.join("i-bad", "i-good")
	bad, good := both[0], both[1]
	w.Refuse(bad.Name)
	w.failsFor(scheduler.Close, bad, good)
	w.expectHost("which could not be closed", bad, "ok with 0")
	w.expectHost("closed after one that fails", good, "closed with 0")

	w.Kill(bad.Name)
	w.Kill(good.Name)
	w.failsFor(scheduler.Remove, bad, good)
	w.awaitHost(good, "absent")
}
