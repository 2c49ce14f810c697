package site_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

func TestALaunchIsStoredBeforeItsCall(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.start()
		w.pass(time.Minute)
		w.disk.delay.Store(int64(time.Minute))
		w.submit(1, time.Minute)
		w.pass(55 * time.Second)
		equal(w, "launch calls while the store is being written", w.cloud.Calls(sim.OpLaunch), 0)
		w.disk.delay.Store(0)
		w.windsDown(time.Hour)
	})
}

func TestWritesFollowTheHostsThatChangeAndNotThoseThatAreThere(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.small.Max = 500
		w.submit(10, time.Hour)
		w.submit(490, 3*time.Hour)
		w.start()
		w.within(10*time.Minute, "the jobs run", w.running(500))
		w.pass(10 * time.Minute)
		before := w.disk.entries.Load()
		w.pass(30 * time.Minute)
		equal(w, "records written while nothing changed", w.disk.entries.Load()-before, 0)
		w.within(time.Hour, "ten jobs end", w.running(490))
		w.pass(time.Minute)
		// Besides the hosts', one record says every 30 s how long their timers have been watched.
		between(w, "records written as ten hosts fell idle", w.disk.entries.Load()-before, 10, 13)
	})
}

// BenchmarkAMonthOfChurn compares the end of the month with its tenth day. By
// then the ledger is being pruned, and the oldest errors dropped.
func BenchmarkAMonthOfChurn(b *testing.B) {
	type size struct{ heap, goroutines, store float64 }
	var tenth, last size
	for b.Loop() {
		providertest.InBubble(b, func(t *testing.T) {
			w := newWorld(t, trial.AWS)
			w.mayLose = 1 << 30
			w.Settings["EBROKERD_LEDGER_TIME"], w.Settings["LSB_RC_UPDATE_INTERVAL"], w.Settings["LSB_RC_QUERY_INTERVAL"] = "7", "30", "120"
			w.Settings["LSB_RC_MQTT_ERROR_LIMIT"] = "10"
			w.start()
			random := rand.New(rand.NewPCG(1, 2))
			for today := 1; today <= 30; today++ {
				for range 20 {
					w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Throttle, Times: 1})
					w.submit(70, time.Duration(20+random.IntN(20))*time.Minute)
					w.pass(10 * time.Minute)
					for _, m := range w.cloud.Live()[:60] {
						w.cloud.Preempt(m.ID, 0)
					}
					w.pass(50 * time.Minute)
				}
				w.pass(4 * time.Hour)
				w.log.forget()
				last = size{heap: testenv.Heap(), goroutines: float64(runtime.NumGoroutine())}
				w.must(w.disk.Dump(w.Context(), func(e store.Entry) error {
					last.store += float64(len(e.Key) + len(e.Value))
					return nil
				}))
				if today == 10 {
					tenth = last
				}
			}
			b.ReportMetric(float64(w.cloud.Created()), "hosts")
		})
	}
	for name, growth := range map[string]float64{"heap": last.heap / tenth.heap, "goroutines": last.goroutines / tenth.goroutines, "store": last.store / tenth.store} {
		b.ReportMetric(growth, name+"-growth")
		if growth > 1.1 {
			b.Errorf("from day 10 to day 30, the %s grew from %+v to %+v", name, tenth, last)
		}
	}
}

func (t *transcript) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.Reset()
}
