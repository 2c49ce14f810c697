package core_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// steadyCycle measures one snapshot and one observation of so many busy hosts,
// the best of several, and the memory that the core holds.
func steadyCycle(hosts int) (took time.Duration, bytes uint64) {
	heap := func() uint64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return memory.HeapAlloc
	}
	before := heap()
	var snapshot providers.Snapshot
	var o scheduler.Observation
	for i := range hosts {
		in := providers.Instance{
			ID: fmt.Sprint("i-", i), Name: fmt.Sprint("h", i), Address: fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255), State: providers.Running,
			Ownership: providers.Ownership{Cluster: "one", Provider: "a", Template: "one", Owner: "us"},
		}
		snapshot.Instances = append(snapshot.Instances, in)
		o.Hosts = append(o.Hosts, scheduler.Host{Name: in.Name, InstanceID: in.ID, Status: scheduler.OK, Slots: 4, UsedSlots: 3, Jobs: 3})
	}
	o.Jobs = scheduler.List(scheduler.Job{ID: "1", Count: 100, Slots: 2, SlotsPerHost: 2})
	c, now := core.New(fleet.Identity{Owner: "us"}, fleet.Records{}), epoch
	c.Step(now, func(f *fleet.Fleet) {
		f.Configure(site(template("a", "one", 0, hosts, 4)), []fleet.Opened{{Provider: fleet.Provider{Name: "a"}}})
	})
	for round := range 12 {
		began := time.Now()
		c.Step(now, func(f *fleet.Fleet) { f.Snapshotted("a", snapshot, nil) })
		c.Step(now, func(f *fleet.Fleet) { f.Observed(&o, nil) })
		now = now.Add(time.Minute)
		c.Step(now)
		if c.View(); round == 2 || time.Since(began) < took {
			took = time.Since(began)
		}
	}
	bytes = heap() - before
	runtime.KeepAlive(c)
	return took, bytes
}

func BenchmarkTenTimesTheHosts(b *testing.B) {
	for b.Loop() {
		small, smallBytes := steadyCycle(10_000)
		large, largeBytes := steadyCycle(100_000)
		slower, larger := large.Seconds()/small.Seconds(), float64(largeBytes)/float64(smallBytes)
		b.ReportMetric(large.Seconds(), "cycle-s")
		b.ReportMetric(slower, "time-ratio")
		b.ReportMetric(larger, "memory-ratio")
		if slower > 12 || larger > 12 {
			b.Errorf("ten times the hosts took %.1f times the time and %.1f times the memory", slower, larger)
		}
	}
}
