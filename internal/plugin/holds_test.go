package plugin

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/plugin/status"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// published is what ebadmin would show now.
func (w *world) published() api.View {
	w.Helper()
	s, err := status.Read(w.stateDir())
	w.must(err)
	view, err := status.Backend{Status: &s}.View(w.Context())
	w.must(err)
	return view
}

func (w *world) wantHolds(want ...string) {
	w.Helper()
	var got []string
	for _, h := range w.published().Holds {
		got = append(got, fmt.Sprint(h.Class, " ", h.Stage))
	}
	equal(w, "the holds", got, want)
}

func TestAHoldEndsInATrialOfOneHost(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.BadTemplate})
		w.shortfall(3)
		equal(w, "availableNumber while it is held", w.available(), 0)
		w.wantHolds("template held")
		equal(w, "the hold has an end", w.published().Templates[0].HeldUntil != nil, true)

		time.Sleep(11 * time.Minute) // with no call, so the status is old
		w.wantHolds("template due")
		equal(w, "the end of the hold", w.published().Templates[0].HeldUntil, nil)
		equal(w, "availableNumber while it is due", w.available(), 1)

		w.shortfall(3)
		time.Sleep(11 * time.Minute)
		equal(w, "availableNumber after a failed trial", w.available(), 0)
		time.Sleep(10 * time.Minute)

		mend()
		id := w.request(3)
		w.wantHolds("template trial")
		equal(w, "availableNumber during the trial", w.available(), 0)
		w.contains("a second request's refusal", w.refused(scriptproto.RequestMachines, orderOf(1)), "one host is being tried")
		equal(w, "the machines during the trial", len(w.cloud.Live()), 1)
		p := w.await(id)
		given := len(succeeded(p))
		if given != 3 { // where a launch settles late, its request is still open when the hold is cleared
			equal(w, "the message", p.Message, "template small gave 1 of 3: one host is tried after a hold, and more can be had once it does well")
		}
		w.wantHolds()
		equal(w, "availableNumber after the trial", w.available(), 100-given)
		w.borrow(3)
	})
}

func TestAHoldForReclaimedHostsEnds(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Spot = true
		w.site.Write()
		for _, want := range []string{"reclaimed suspect", "reclaimed held"} {
			hosts := w.borrow(1)
			w.cloud.Preempt(string(hosts[0].ID), 0)
			time.Sleep(time.Minute)
			w.reclaims(hosts...)
			w.returnHosts(hosts...)
			w.wantHolds(want)
		}
		w.pass(11 * time.Minute)
		_, hosts := w.shortfall(3)
		equal(w, "the hosts given", len(hosts), 1)
		w.wantHolds("reclaimed trial")
		equal(w, "availableNumber during the trial", w.available(), 0)
		w.pass(10*time.Minute, hosts...)
		w.wantHolds()
		w.borrow(3)
	})
}

func TestADeniedReturnIsPublishedAndHoldsUntilOneWorks(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		hosts := w.borrow(2)
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Auth})
		id := *ask[scriptproto.Receipt](w, scriptproto.RequestReturnMachines, listOf(hosts...)).ID
		w.wantHolds("return held", "return held")
		w.contains("the template's hold", w.published().Templates[0].HeldBecause, "cannot be terminated")
		equal(w, "availableNumber", w.available(), 0)
		mend()
		w.await(id)
		w.wantHolds()
		w.borrow(3)
	})
}

func TestOneInstanceThatCannotBeReturnedHoldsItsProviderOnlyOnce(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		hosts := w.borrow(1)
		w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Auth})
		ask[scriptproto.Receipt](w, scriptproto.RequestReturnMachines, listOf(hosts...))
		equal(w, "availableNumber at first", w.available(), 0)
		for range 6 {
			time.Sleep(2 * time.Minute)
			w.available()
		}
		w.wantHolds()
		w.borrow(3)
	})
}
