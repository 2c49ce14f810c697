package providertest

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// Floors are the least times that a cloud's documented rate limits allow.
type Floors struct {
	// Launch and Return give the time from the first call until the last for
	// so many hosts is accepted. The clock starts on a whole minute, with
	// every allowance full.
	Launch, Return func(hosts int) time.Duration
	// Latency is added to every call. Virtual time stands still while a
	// goroutine waits for a mutex, so leave it 0 if one is held over a call.
	Latency time.Duration
}

// The targets: at most 1.1 times the floor plus 5 s, with under 1% throttled.
const (
	allowedRatio     = 1.1
	allowedExtra     = 5 * time.Second
	allowedThrottled = 0.01
)

// snapshotInterval is how often snapshots compete with the calls being timed.
const snapshotInterval = 30 * time.Second

// Benchmark launches 1,000 hosts, returns 1,000 and launches 5,000 against the
// simulator's rate limits, and fails if a target is missed. Its seconds are
// virtual; "of-allowed" is the time taken over the time allowed.
func Benchmark(b *testing.B, s Subject, f Floors) {
	for _, trial := range []struct {
		verb  string
		hosts int
		floor func(int) time.Duration
		run   func(*world, int) pace
	}{
		{"launch", 1000, f.Launch, (*world).timeLaunch},
		{"return", 1000, f.Return, (*world).timeReturn},
		{"launch", 5000, f.Launch, (*world).timeLaunch},
	} {
		b.Run(fmt.Sprintf("%s-%d", trial.verb, trial.hosts), func(b *testing.B) {
			var p pace
			for b.Loop() {
				InBubble(b, func(t *testing.T) {
					p = trial.run(newWorld(t, s, sim.Knobs{RateLimits: true, Latency: f.Latency}), trial.hosts)
				})
			}
			p.floor = trial.floor(trial.hosts)
			p.report(b)
			if err := p.check(); err != nil {
				b.Error(err)
			}
		})
	}
}

// InBubble runs f in virtual time. synctest needs a *testing.T, which a
// benchmark can get only by running a test of its own.
func InBubble(b *testing.B, f func(*testing.T)) {
	// RunTests obeys -count and -cpu again.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var once sync.Once
	test := testing.InternalTest{Name: "InVirtualTime", F: func(t *testing.T) {
		once.Do(func() { synctest.Test(t, f) })
	}}
	if !testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{test}) {
		b.FailNow()
	}
}

// pace is how a batch of calls went.
type pace struct {
	took, floor      time.Duration
	calls, throttled int
}

func (p pace) allowed() time.Duration {
	return time.Duration(allowedRatio*float64(p.floor)) + allowedExtra
}

func (p pace) throttledShare() float64 { return float64(p.throttled) / float64(p.calls) }

func (p pace) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(p.took.Seconds(), "s")
	b.ReportMetric(p.floor.Seconds(), "floor-s")
	if p.floor > 0 {
		b.ReportMetric(float64(p.took)/float64(p.floor), "of-floor")
	}
	b.ReportMetric(float64(p.took)/float64(p.allowed()), "of-allowed")
	b.ReportMetric(float64(p.calls), "calls")
	b.ReportMetric(100*p.throttledShare(), "%throttled")
}

func (p pace) check() error {
	switch {
	case p.took > p.allowed():
		return fmt.Errorf("took %s; the floor of %s allows %s", p.took, p.floor, p.allowed())
	case p.throttledShare() >= allowedThrottled:
		return fmt.Errorf("%d of %d calls were throttled, want under %v%%", p.throttled, p.calls, 100*allowedThrottled)
	}
	return nil
}

// measure times work from a rested cloud, while snapshots go on beside it.
func (w *world) measure(work func()) pace {
	w.snapshot()
	time.Sleep(time.Until(time.Now().Add(30 * time.Minute).Truncate(time.Minute)))
	w.cloud.ResetCounts()

	done := make(chan struct{})
	var watching sync.WaitGroup
	defer watching.Wait()
	defer close(done)
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(snapshotInterval):
				// A throttled one shows in the counts.
				_, _ = w.provider.Snapshot(w.Context(), providers.Query{})
			}
		}
	})

	began := time.Now()
	work()
	return pace{took: time.Since(began), calls: w.cloud.Calls(sim.OpAny), throttled: w.cloud.Throttled(sim.OpAny)}
}

// timeLaunch sends all at once, in launches as large as the provider allows.
func (w *world) timeLaunch(hosts int) pace {
	size := w.provider.Traits().MaxLaunch
	if size == 0 {
		size = hosts
	}
	var launches []*launch
	for left := hosts; left > 0; left -= size {
		launches = append(launches, w.request(w.OnDemand, min(left, size)))
	}
	p := w.measure(func() {
		var sending sync.WaitGroup
		for _, l := range launches {
			sending.Go(func() { w.send(l) })
		}
		sending.Wait()
	})
	w.pause()
	for _, l := range launches {
		if len(l.errors) > 0 {
			w.Fatalf("a launch fell short: %v", l.errors)
		}
	}
	w.wantCreated(hosts)
	w.snapshot(launches...)
	return p
}

func (w *world) timeReturn(hosts int) pace {
	w.timeLaunch(hosts)
	p := w.measure(func() { w.terminate(w.knownInstances()) })
	w.pause()
	if left := len(w.cloud.Live()); left > 0 {
		w.Fatalf("%d machines are left", left)
	}
	return p
}
