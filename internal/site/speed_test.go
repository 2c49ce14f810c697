package site_test

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

func TestAThousandHostsTakeFiveLaunchCallsAndASnapshotOneCallAPage(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Max = 1000
		w.cloud.Tune(func(k *sim.Knobs) { k.RateLimits, k.PageSize, k.Latency = true, 400, time.Second })
		w.work(1000, time.Hour)
		equal(w, "calls to launch, and those throttled", [2]int{w.cloud.Calls(sim.OpLaunch), w.cloud.Throttled(sim.OpAny)}, [2]int{5, 0})

		w.cloud.ResetCounts()
		const snapshots, pages = 4, 3
		w.pass(snapshots * 30 * time.Second)
		equal(w, "calls to list, and to look up", [2]int{w.cloud.Calls(sim.OpList), w.cloud.Calls(sim.OpLookup)}, [2]int{snapshots * pages, 0})
		// Status checks are read every minute, and the quota in use every two.
		between(w, "calls of all kinds", w.cloud.Calls(sim.OpAny), 0, (snapshots+2+1)*pages)
	})
}

const (
	// connectorPoll is what LSF's connector waits before each launch call.
	connectorPoll = 30 * time.Second
	targetRatio   = 1.0 / 100
	// leastSamples makes a 99th percentile more than the slowest sample.
	leastSamples = 200
)

// BenchmarkDemandToLaunch times the way from an observation that shows a new
// job to the arrival of its launch call.
func BenchmarkDemandToLaunch(b *testing.B) {
	for _, kind := range trial.Kinds {
		b.Run(kind.Name, func(b *testing.B) {
			w := newRace(b, kind)
			w.measure(b, func() time.Duration {
				seen := w.showJob()
				return w.nextLaunch().arrived.Sub(seen)
			})
		})
	}
}

// BenchmarkSoldOutToNextLaunch times the way from a cloud's capacity error to
// the arrival of the call for the next template.
func BenchmarkSoldOutToNextLaunch(b *testing.B) {
	for _, kind := range trial.Kinds {
		b.Run(kind.Name, func(b *testing.B) {
			w := newRace(b, kind)
			w.measure(b, func() time.Duration {
				w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Capacity, Times: 1})
				w.showJob()
				one, other := w.nextLaunch(), w.nextLaunch()
				if w.template("small").HeldUntil == nil {
					b.Fatal("the best template was not refused")
				}
				w.steer(api.Steering{Verb: api.Release, Template: "small"})
				return max(other.arrived.Sub(one.answered), one.arrived.Sub(other.answered))
			})
		})
	}
}

// race is a world in real time, with a bbolt store. Its hosts never join, so
// each new job needs a launch, and the fleet grows as the benchmark goes on.
type race struct {
	*world
	launches chan call
}

type call struct{ arrived, answered time.Time }

func newRace(b *testing.B, kind *trial.Kind) race {
	r := race{newWorld(b, kind), make(chan call, 2)}
	r.stateDir, r.boot = b.TempDir(), neverJoins
	r.small.Max, r.addFallback().Max = 100_000, 100_000
	r.cloud.Tune(func(k *sim.Knobs) { k.StartDelay = 0 }) // Google runs only 10 launches at once
	r.network.Handle(kind.Name+".test", http.HandlerFunc(r.serve))
	r.must(r.tryStart())
	return r
}

func (r race) serve(w http.ResponseWriter, request *http.Request) {
	arrived := time.Now()
	launches := isLaunch(request)
	r.cloud.Front.ServeHTTP(w, request)
	if launches {
		r.launches <- call{arrived, time.Now()}
	}
}

func isLaunch(r *http.Request) bool {
	return r.Method == http.MethodPut || strings.HasSuffix(r.URL.Path, "/bulkInsert") ||
		(r.URL.Path == "/" && r.Header.Get("X-Amz-Target") == "" && r.FormValue("Action") == "RunInstances")
}

// showJob submits a job, and gives the time at which an observation returned with it.
func (r race) showJob() time.Time {
	seen := make(chan time.Time, 1)
	r.batch.tapOnce(observe, func(_ context.Context, look func() error) error {
		r.submit(1, time.Hour)
		defer func() { seen <- time.Now() }()
		return look()
	})
	r.steer(api.Steering{Verb: api.Poll})
	return <-seen
}

func (r race) nextLaunch() call {
	select {
	case c := <-r.launches:
		return c
	case <-time.After(connectorPoll):
		r.Fatal("no launch call came")
		return call{}
	}
}

// refresh opens the provider anew, with its full allowance of calls. Otherwise
// the cloud's own rate limit, 2 launches a second on AWS, is all that is measured.
func (r race) refresh() {
	since := time.Now()
	_, err := r.daemon.Reload(r.Context())
	r.must(err)
	for at := new(time.Time); at == nil || at.Before(since); at = r.provider(r.cloud.Name).Snapshot.At {
		time.Sleep(time.Millisecond)
	}
}

func (r race) measure(b *testing.B, sample func() time.Duration) {
	withinBurst := map[*trial.Kind]int{trial.AWS: 2, trial.Google: 4, trial.Azure: 50}[r.cloud.Kind]
	var samples []time.Duration
	for b.Loop() {
		for i := range leastSamples {
			if i%withinBurst == 0 {
				r.refresh()
			}
			samples = append(samples, sample())
		}
	}
	slices.Sort(samples)
	p99 := samples[int(math.Ceil(0.99*float64(len(samples))))-1]
	ratio := float64(p99) / float64(connectorPoll)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(samples[len(samples)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(p99.Seconds()*1000, "p99-ms")
	b.ReportMetric(ratio, "p99/poll")
	if ratio >= targetRatio {
		b.Errorf("the 99th percentile is %s, %.4f of the connector's poll; want under %.2f", p99, ratio, targetRatio)
	}
}
