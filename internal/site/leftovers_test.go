package site_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// These stories check that nothing outlives its cause: not a hold, an error or a request.

// afterEitherChange plays a story twice: the daemon takes up the changed files by a reload, and by a restart.
func afterEitherChange(t *testing.T, story func(w *world, takeUp func())) {
	t.Parallel()
	t.Run("by a reload", func(t *testing.T) { onEveryCloud(t, func(w *world) { story(w, func() { w.reload() }) }) })
	t.Run("by a restart", func(t *testing.T) { onEveryCloud(t, func(w *world) { story(w, w.restart) }) })
}

func (w *world) stored() fleet.Records {
	w.Helper()
	records, err := w.openStore().Load(w.Context())
	w.must(err)
	return records
}

func TestMendedCredentialsLaunchAgain(t *testing.T) {
	afterEitherChange(t, func(w *world, takeUp func()) {
		mend := w.cloud.Inject(sim.Fault{Class: providers.Auth})
		w.start()
		w.submit(1, time.Minute)
		w.pass(5 * time.Minute)
		takeUp()
		w.pass(time.Minute)
		equal(w, "holds while they are still wrong", len(w.stored().Holds), 1)

		mend()
		takeUp()
		w.within(2*time.Minute, "the job runs", w.running(1))
		equal(w, "the holds", w.stored().Holds, nil)
	})
}

func TestAProviderThatIsRemovedOnceItsHostsAreDoneLeavesNothing(t *testing.T) {
	afterEitherChange(t, func(w *world, takeUp func()) {
		w.addCloud("other", trial.AWS, &trial.Template{ID: "next"})
		w.work(2, time.Minute)
		w.windsDown(20 * time.Minute)
		w.Remove(w.cloud)
		takeUp()
		w.pass(10 * time.Minute)
		w.cloud.Inject(sim.Fault{Class: providers.Auth}) // its account is closed too
		w.pass(10 * time.Minute)
		equal(w, "its failure", w.provider(w.cloud.Name).Snapshot.Failure, "")
		equal(w, "the holds", w.stored().Holds, nil)
		w.pass(2 * time.Hour)
		equal(w, "the errors", w.errors(""), nil)
		equal(w, "the providers listed", len(w.view().Providers), 1)
	})
}

func TestHoldsGoWithTheirProvider(t *testing.T) {
	afterEitherChange(t, func(w *world, takeUp func()) {
		w.addCloud("other", trial.AWS, &trial.Template{ID: "next"})
		w.cloud.SellOut(w.cloud.Pool(w.small))
		w.work(1, time.Minute)
		w.pass(time.Minute)
		w.cloud.Inject(sim.Fault{Class: providers.Auth})
		w.pass(time.Minute)
		equal(w, "the holds before", len(w.stored().Holds), 2)
		w.Remove(w.cloud)
		takeUp()
		w.pass(time.Minute)
		equal(w, "the holds", w.stored().Holds, nil)
	})
}

func TestHoldsAndRequestsGoWithTheirTemplate(t *testing.T) {
	afterEitherChange(t, func(w *world, takeUp func()) {
		fallback := w.addFallback()
		w.start()
		w.steer(api.Steering{Verb: api.Hold, Template: "fallback"})
		w.steer(api.Steering{Verb: api.Request, Template: "fallback", Count: 2})
		w.cloud.Templates = w.cloud.Templates[:1]
		takeUp()
		equal(w, "the holds", w.stored().Holds, nil)
		w.mentions("the error", w.theError(faults.ClassConfig).Message, "2 requested hosts", "no longer configured")

		w.cloud.Templates = append(w.cloud.Templates, fallback)
		takeUp()
		w.pass(time.Minute)
		equal(w, "the hold on a new template of its name", w.template("fallback").HeldBecause, "")
		equal(w, "instances made", w.cloud.Created(), 0)
	})
}

func TestAReloadThatCannotBeStoredHasNoEffect(t *testing.T) {
	t.Parallel()
	for name, torn := range map[string]bool{"nothing is written": false, "half is written": true} {
		t.Run(name, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.small.Max = 1
				w.work(1, time.Hour)
				w.submit(5, time.Minute)
				w.pass(time.Minute)

				w.small.Max = 3
				added := w.addCloud("added", trial.Google, &trial.Template{ID: "next"})
				w.Write()
				w.disk.torn.Store(torn)
				w.disk.full.Store(true)
				_, err := w.daemon.Reload(w.Context())
				w.refuses(err, "no space left on device")
				w.disk.full.Store(false)
				w.pass(10 * time.Minute)
				equal(w, "the maxNumber", w.template("small").MaxNumber, 1)
				equal(w, "the providers listed", len(w.view().Providers), 1)
				equal(w, "instances made", w.cloud.Created()+added.Created(), 1)

				equal(w, "a second reload is applied", w.reload().Applied, true)
				w.within(2*time.Minute, "all the jobs run", w.running(6))
			})
		})
	}
}

func TestAHoldForARefusedLaunchEndsWithARestart(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Auth})
		w.submit(1, time.Minute)
		w.start()
		w.pass(time.Minute)
		mend()
		w.restart()
		w.within(2*time.Minute, "the job runs", w.running(1))
	})
}

func TestAPoolsHoldDoesNotFollowItsProviderToAnotherRegion(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.OverQuota, Times: 1})
		w.submit(1, time.Minute)
		w.start()
		equal(w, "the holds before", len(w.stored().Holds), 1)
		w.cloud.Config["AWS_REGION"] = "eu-west-1"
		w.reload()
		equal(w, "the holds", w.stored().Holds, nil)
	})
}

func TestADamagedEntryOfTheLedgerIsSetAside(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.work(2, time.Minute)
		w.windsDown(10 * time.Minute)
		w.must(w.disk.Write(w.Context(), []store.Entry{{Kind: "ledger", Key: ledger.KeyAt(time.Now().Add(-time.Minute)), Value: []byte("junk")}}))
		for range 2 {
			stints := 0
			w.must(w.daemon.Ledger(w.Context(), time.Time{}, func(ledger.Stint) error {
				stints++
				return nil
			}))
			equal(w, "the stints", stints, 2)
			equal(w, "the error", w.theError(faults.ClassStore).Code, "RecordSetAside")
		}
	})
}
