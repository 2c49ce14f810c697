package providertest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// This file drives a provider as the broker does.

const (
	// retryTimeout is how long anything is repeated before the provider is blamed.
	retryTimeout = 2 * time.Hour
	// pollInterval is the time between the snapshots that wait for a launch.
	pollInterval = 5 * time.Second
)

// launch is a request with what has come of it.
type launch struct {
	providers.Launch
	pending bool
	// errors are all the reasons that were given for a shortfall.
	errors []*providers.Error
}

func (w *world) request(t *templates.Template, count int) *launch {
	w.tokens++
	owner := w.identity
	owner.Launch = fmt.Sprintf("%08x-0000-4000-8000-%012x", w.tokens, w.tokens)
	own := *t
	own.Provider, own.ID = owner.Provider, owner.Template
	return &launch{Launch: providers.Launch{Ownership: owner, Template: &own, Count: count, Min: 1, Pools: t.Pools}}
}

func (l *launch) add(i providers.Instance) {
	if n := slices.IndexFunc(l.Made, func(made providers.Instance) bool { return made.ID == i.ID }); n >= 0 {
		l.Made[n] = i
	} else {
		l.Made = append(l.Made, i)
	}
}

// call passes a launch to the provider once.
func (w *world) call(l *launch) error {
	result, err := w.provider.Launch(w.Context(), l.Launch)
	l.Handle, l.pending = cmp.Or(result.Handle, l.Handle), result.Pending && err == nil
	l.errors = append(l.errors, result.Errors...)
	for _, i := range result.Instances {
		l.add(i)
	}
	w.learn(result.Instances)
	return err
}

// send repeats a launch until it is accepted or refused. It may be called from
// any goroutine.
func (w *world) send(l *launch) {
	err := w.repeat(func() *providers.Error { return providers.AsError(w.call(l)) })
	if err != nil {
		l.errors = append(l.errors, err)
	}
}

// repeat tries again after a throttle or an unknown outcome: when the cloud
// says, or else backing off. It returns the last error.
func (w *world) repeat(try func() *providers.Error) *providers.Error {
	backoff := 250 * time.Millisecond
	for start := time.Now(); ; {
		err := try()
		if err == nil || err.Class != providers.Throttle && err.Class != providers.Transient {
			return err
		}
		if time.Since(start) > retryTimeout {
			w.Errorf("still failing after %s: %s", retryTimeout, describe(err))
			return err
		}
		if err.RetryAfter > 0 {
			time.Sleep(err.RetryAfter)
			continue
		}
		time.Sleep(backoff)
		backoff = min(2*backoff, 30*time.Second)
	}
}

// Expect gives instances as a query names them.
func Expect(instances []providers.Instance) (expected []*providers.Instance) {
	for _, in := range instances {
		expected = append(expected, &in)
	}
	return expected
}

// query asks about all that the broker would expect to exist.
func (w *world) query(launches ...*launch) providers.Query {
	var q providers.Query
	for _, i := range w.knownInstances() {
		if i.Ownership.Cluster == w.identity.Cluster && i.State != providers.Gone {
			q.Expected = append(q.Expected, &i)
		}
	}
	for _, l := range launches {
		if l.pending {
			q.Launches = append(q.Launches, l.Launch)
		}
	}
	return q
}

// ask takes a snapshot that has to succeed.
func (w *world) ask(q providers.Query) providers.Snapshot {
	w.Helper()
	s, err := w.provider.Snapshot(w.Context(), q)
	if err != nil {
		w.Fatalf("the snapshot failed: %s", describe(err))
	}
	w.learn(s.Instances)
	return s
}

// snapshot takes a snapshot, and tells the launches what it shows of them.
func (w *world) snapshot(launches ...*launch) providers.Snapshot {
	w.Helper()
	s := w.ask(w.query(launches...))
	for _, l := range launches {
		for _, i := range s.Instances {
			if i.Ownership.Launch == l.Ownership.Launch {
				l.add(i)
			}
		}
		for _, end := range s.Finished {
			if end.Token == l.Ownership.Launch {
				l.pending, l.errors = false, append(l.errors, end.Errors...)
			}
		}
	}
	return s
}

// await follows a launch until its instances have started or failed.
func (w *world) await(l *launch) {
	w.Helper()
	for start := time.Now(); l.pending; w.snapshot(l) {
		if time.Since(start) > retryTimeout {
			w.Fatalf("no snapshot in %s reported the launch finished", retryTimeout)
		}
		time.Sleep(pollInterval)
	}
	w.pause()
	w.snapshot(l)
	for _, i := range l.Made {
		if i.Fault != nil {
			l.errors = append(l.errors, i.Fault)
		}
	}
}

// complete sees a launch through, and returns its running instances.
func (w *world) complete(l *launch) []providers.Instance {
	w.Helper()
	w.send(l)
	w.await(l)
	return inState(l.Made, providers.Running)
}

// fulfil is complete, for a launch that has to get all it asks for.
func (w *world) fulfil(l *launch) []providers.Instance {
	w.Helper()
	running := w.complete(l)
	if len(running) != l.Count {
		w.Fatalf("%d of %d instances run; errors: %v", len(running), l.Count, l.errors)
	}
	return running
}

// start gets n running on-demand instances.
func (w *world) start(n int) []providers.Instance {
	w.Helper()
	return w.fulfil(w.request(w.OnDemand, n))
}

// terminate repeats for each instance until the cloud has accepted them all.
func (w *world) terminate(instances []providers.Instance) {
	w.Helper()
	err := w.repeat(func() (soonest *providers.Error) {
		failed := map[string]bool{}
		for _, e := range w.provider.Terminate(w.Context(), instances) {
			failed[e.InstanceID] = true
			if soonest == nil || e.RetryAfter < soonest.RetryAfter {
				soonest = e
			}
		}
		instances = slices.DeleteFunc(slices.Clone(instances), func(i providers.Instance) bool { return !failed[i.ID] })
		return soonest
	})
	if err != nil {
		w.Fatalf("%d instances could not be terminated: %s", len(instances), describe(err))
	}
}
