package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
)

// steady returns a cycle of so many busy hosts: one snapshot and one observation.
func steady(hosts int) (cycle func()) {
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
	return func() {
		c.Step(now, func(f *fleet.Fleet) { f.Snapshotted("a", snapshot, nil) })
		c.Step(now, func(f *fleet.Fleet) { f.Observed(&o, nil) })
		now = now.Add(time.Minute)
		c.Step(now)
		c.View()
	}
}

// fleets returns the cycles of some fleets of one size, and the memory that one holds.
func fleets(n, hosts int) (cycles []func(), bytes float64) {
	before := testenv.Heap()
	for i := range n {
		cycles = append(cycles, steady(hosts))
		cycles[i]() // the hosts are adopted, and join
	}
	return cycles, (testenv.Heap() - before) / float64(n)
}

// BenchmarkTenTimesTheHosts has ten small fleets take turns, because a daemon's
// cycles are seconds apart and find nothing in the processor's cache. One small
// fleet alone would stay there, as no large one can; that ratio is reported too.
// The sizes alternate, so that a busy spell of the machine slows them alike.
func BenchmarkTenTimesTheHosts(b *testing.B) {
	const rounds = 60
	small, smallBytes := fleets(10, 10_000)
	large, largeBytes := fleets(1, 100_000)
	mean := func(cycles []func()) float64 {
		began := time.Now()
		for _, cycle := range cycles {
			cycle()
		}
		return time.Since(began).Seconds() / float64(len(cycles)*rounds)
	}
	for b.Loop() {
		var smallTime, cachedTime, largeTime float64
		for range rounds {
			smallTime += mean(small)
			cachedTime += mean(slices.Repeat(small[9:], 10))
			largeTime += mean(large)
		}
		slower, larger := largeTime/smallTime, largeBytes/smallBytes
		b.ReportMetric(largeTime, "cycle-s")
		b.ReportMetric(slower, "time-ratio")
		b.ReportMetric(largeTime/cachedTime, "cached-time-ratio")
		b.ReportMetric(larger, "memory-ratio")
		if slower > 12 || larger > 12 {
			b.Errorf("ten times the hosts took %.1f times the time and %.1f times the memory", slower, larger)
		}
	}
}
