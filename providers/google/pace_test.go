package google

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

func (w *world) wantPaced(err error) time.Duration {
	w.Helper()
	e := w.wantError(err, providers.Throttle, "")
	if !e.Paced || e.RetryAfter <= 0 {
		w.Fatalf("the throttle is %+v, want it paced, with a time to wait", e)
	}
	return e.RetryAfter
}

func TestReturnsKeepToTheMinutesAllowance(t *testing.T) {
	simulate(t, `"GCLOUD_REQUESTS_PER_MINUTE": 10`, func(w *world) {
		running := w.start(zonal, 40)
		time.Sleep(untilNextMinute(time.Now()) + 15*time.Second)
		errs := w.p.Terminate(w.Context(), running[:13])
		if len(errs) != 3 || w.wantPaced(errs[0]) != 45*time.Second {
			w.Fatalf("the failures are %v, want 3 told to wait for 45s", errs)
		}

		time.Sleep(35 * time.Second)
		began := time.Now()
		if errs := w.p.Terminate(w.Context(), running[13:23]); len(errs) > 0 || time.Since(began) != maxInlineWait {
			w.Errorf("near the minute's end, the return took %s and gave %v; want it to wait for %s", time.Since(began), errs, maxInlineWait)
		}
		if calls := w.cloud.Calls(sim.OpTerminate); calls != 20 {
			w.Errorf("%d deletes were sent, want 20", calls)
		}
	})
}

// Others in the project may use up the allowance.
func TestReturnStopsSendingOnceThrottled(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal, 300)
		w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Class: providers.Throttle})
		errs := w.p.Terminate(w.Context(), running)
		if calls := w.cloud.Calls(sim.OpTerminate); len(errs) != 300 || calls > maxCallsInFlight {
			w.Fatalf("%d returns failed after %d calls, want 300 after at most %d", len(errs), calls, maxCallsInFlight)
		}
		if got, want := w.wantPaced(errs[299]), untilNextMinute(time.Now()); got != want {
			w.Errorf("the last is told to wait for %s, want %s", got, want)
		}
	})
}

func TestBulkInsertsKeepToTheirLimits(t *testing.T) {
	for name, counts := range map[string][]int{"operations": {1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, "instances": {5000, 3000}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(w *world) {
				for _, count := range counts {
					w.send(w.request(zonal, count))
				}
				late, began := w.request(zonal, 1), time.Now()
				wait := w.wantPaced(w.launchError(late))
				if took := time.Since(began); took > maxInlineWait {
					w.Errorf("the launch waited for %s, want at most %s", took, maxInlineWait)
				}
				time.Sleep(wait)
				w.send(late) // It sees for itself that the others end.
				if n := w.cloud.Throttled(sim.OpAny); n > 0 {
					w.Errorf("Google throttled %d calls", n)
				}
			})
		})
	}
}

func TestRequestTimeOut(t *testing.T) {
	simulate(t, `"HTTP_CONNECT_TIMEOUT": 3, "HTTP_READ_TIMEOUT": 4`, func(w *world) {
		for _, op := range []sim.Op{sim.OpSignIn, sim.OpList} {
			mend, began := w.cloud.Inject(sim.Fault{Op: op, Hang: true}), time.Now()
			if e := providers.AsError(w.snapshotError()); e == nil || e.Class != providers.Transient || time.Since(began) != 7*time.Second {
				w.Errorf("a hung %s gave %v after %s, want a transient error after 7s", op, e, time.Since(began))
			}
			mend()
		}
	})
}
