package providertest

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

var accountScenarios = []scenario{
	{"account", namesItsAccount},
	{"another account's credentials", otherCredentials},
	{"credentials swapped during a call", swappedDuringCall},
}

// otherAccount adds an account. swap makes the credentials file that account's.
func (w *world) otherAccount() (other *sim.Cloud, swap func() (restore func())) {
	if w.Front == nil {
		w.Skip("the provider has no account")
	}
	other = sim.NewCloud(sim.Knobs{})
	w.Cleanup(other.Close)
	credentials := w.Front.AddAccount(other)
	check := func(err error) {
		if err != nil {
			w.Errorf("swapping the credentials: %v", err)
		}
	}
	return other, func() func() {
		restore, err := sim.SwapCredentials(w.CredentialFile, credentials)
		check(err)
		return func() { check(restore()) }
	}
}

func (w *world) requestIn(account string, count int) *launch {
	l := w.request(w.OnDemand, count)
	l.CloudAccount = account
	return l
}

func namesItsAccount(w *world) {
	w.otherAccount()
	account := w.snapshot().CloudAccount
	if account == "" {
		w.Fatal("the snapshot of an empty account does not name it")
	}
	w.restart()
	w.fulfil(w.requestIn(account, 2))
	w.restart()
	if again := w.snapshot().CloudAccount; again != account {
		w.Errorf("the account was %q, and is now %q", account, again)
	}
	err := w.call(w.requestIn("somewhere else", 1))
	if e := providers.AsError(err); e == nil || e.Code != providers.CodeWrongAccount {
		w.Errorf("a launch for another account gave %s, want %s", describe(err), providers.CodeWrongAccount)
	}
	w.wantCreated(2)
}

// wantTruthful checks that a snapshot which names our account shows our instances.
// Any other fails, or names another account.
func (w *world) wantTruthful(account string, ours []providers.Instance) {
	w.Helper()
	s, err := w.provider.Snapshot(w.Context(), w.query())
	switch {
	case err != nil:
		w.wantClass("a snapshot with another account's credentials", err, providers.Auth)
	case s.CloudAccount == account:
		w.wantIDs("the instances", ids(s.Instances), ids(ours))
		w.wantIDs("the missing", s.Missing, nil)
	case s.CloudAccount == "":
		w.Error("the snapshot names no account")
	default:
		w.wantIDs("the other account's instances", ids(s.Instances), nil)
	}
}

func otherCredentials(w *world) {
	other, swap := w.otherAccount()
	ours := w.start(2)
	account := w.snapshot().CloudAccount
	restore := swap()
	for range 2 {
		w.wantClass("a launch with another account's credentials", w.call(w.requestIn(account, 1)), providers.Auth)
		w.wantTruthful(account, ours)
		w.restart()
	}
	w.wantCreated(2)
	if n := other.Created(); n > 0 {
		w.Errorf("%d machines were made in the other account", n)
	}
	restore()
	w.fulfil(w.requestIn(account, 1))
}

func swappedDuringCall(w *world) {
	other, swap := w.otherAccount()
	ours := w.start(3)
	account := w.snapshot().CloudAccount
	w.cloud.Tune(func(k *sim.Knobs) { k.Latency, k.PageSize = time.Second, 1 })
	swapping := func(after time.Duration, call func()) {
		swapped := make(chan func())
		time.AfterFunc(after, func() { swapped <- swap() })
		w.restart()
		call()
		restore := <-swapped
		restore()
	}
	for after := time.Second / 2; after < 5*time.Second; after += time.Second {
		swapping(after, func() { w.wantTruthful(account, ours) })
	}
	for after := time.Second / 2; after < 5*time.Second; after += time.Second {
		swapping(after, func() { _ = w.call(w.requestIn(account, 1)) }) // It may be refused.
	}
	if n := other.Created(); n > 0 {
		w.Errorf("%d machines were made in the other account", n)
	}
	w.cloud.Tune(func(k *sim.Knobs) { k.Latency, k.PageSize = 0, 0 })
}
