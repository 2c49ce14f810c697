package process_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

var kills = flag.Int("kills", 30, "how often TestKilledAtRandom kills the daemon")

// killer kills a daemon the first time that it reaches each point: before and
// after each kind of call to the cloud, the scheduler and a hook, and of commit.
type killer struct {
	*rig
	// then has what to do at some points, before the kill.
	then map[string]func()

	mu      sync.Mutex
	reached map[string]bool
}

func newKiller(t *testing.T, kind *trial.Kind) *killer {
	t.Parallel()
	g := &killer{rig: newRig(t), reached: map[string]bool{}}
	g.addCloud(kind)
	return g
}

func (g *killer) start() {
	d := g.newDaemon()
	d.command = func() *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		cmd.Env = slices.Concat(d.ebrokerd().Env, []string{gateVariable + "=" + g.url})
		return cmd
	}
	g.gate.Store(new(func(point string) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.reached[point] || strings.HasPrefix(point, "after commit") {
			return true
		}
		g.reached[point] = true
		if g.then[point] != nil {
			g.then[point]()
		}
		d.restart()
		return false
	}))
	g.Cleanup(func() { g.gate.Store(nil); g.points() }) // no restart is under way, or follows
	d.restart()
}

func (g *killer) points() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.reached))
}

// missed gives those of some calls that were not killed on both sides. A commit
// is named by a stage that one of its records had reached, as in "+accepted".
func (g *killer) missed(calls ...string) []string {
	points := g.points()
	return slices.DeleteFunc(slices.Clone(calls), func(call string) bool {
		commit := func(side string) bool {
			return slices.ContainsFunc(points, func(p string) bool { return strings.HasPrefix(p, side) && strings.Contains(p, call) })
		}
		if call[0] == '+' {
			return commit("before commit of") && commit("before committed")
		}
		return slices.Contains(points, "before "+call) && slices.Contains(points, "after "+call)
	})
}

func (g *killer) wantKilledAround(calls ...string) {
	g.Helper()
	if missed := g.missed(calls...); len(missed) > 0 {
		g.Errorf("it was not killed on both sides of %q, but only %q", missed, g.points())
	}
	g.Logf("killed at %d points", len(g.points()))
}

var cloudCalls = map[*trial.Kind]struct{ launch, terminate, console string }{
	trial.AWS:    {"RunInstances", "TerminateInstances", "GetConsoleOutput"},
	trial.Google: {"POST bulkInsert", "DELETE instances/*", "GET serialPort"},
	trial.Azure:  {"PUT virtualMachines/*", "DELETE virtualMachines/*", "POST retrieveBootDiagnosticsData"},
}

func TestKilledAtEveryPointOfALife(t *testing.T) {
	for kind, calls := range cloudCalls {
		t.Run(kind.Name, func(t *testing.T) {
			g := newKiller(t, kind)
			for _, hook := range []string{"preProv", "postProv"} {
				script := g.WriteScript(hook, fmt.Sprintf("exec %s hook-%s </dev/null", g.Settings["EBROKERD_SCHEDULER_SCRIPT"], hook))
				g.Providers[0].Entry[hook+"Path"] = script
			}
			g.submit("", 2, 500*time.Millisecond)
			g.start()
			g.await("the cluster is empty", g.empty)
			// A kill keeps some commits from being made, which later lives then reach.
			commits := []string{"+booting", "+admitted", "+allocated", "+draining", "+closed", "+returning", "+sent", "+accepted", "+done", "+removed"}
			for life := 0; life < 10 && len(g.missed(commits...)) > 0; life++ {
				g.submit(fmt.Sprint("life", life), 1, 500*time.Millisecond)
				g.await("the cluster is empty", g.empty)
			}
			g.wantNoHarm()
			g.wantKilledAround(append(commits, calls.launch, calls.terminate, "observe", "admit", "close", "remove", "hook-preProv", "hook-postProv")...)
		})
	}
}

func TestKilledAtEveryPointOfAHostThatIsReopened(t *testing.T) {
	g := newKiller(t, trial.AWS)
	g.then = map[string]func(){"after close": func() { g.submit("", 1, 100*time.Millisecond) }}
	g.submit("", 1, 500*time.Millisecond)
	g.start()
	g.await("the cluster is empty", g.empty)
	g.wantNoHarm()
	g.wantKilledAround("open")
}

func TestKilledAtEveryPointOfAHostThatIsTakenBack(t *testing.T) {
	for kind := range cloudCalls {
		t.Run(kind.Name, func(t *testing.T) {
			g := newKiller(t, kind)
			cloud := g.Providers[0]
			g.submit("", 1, 1000*time.Hour)
			g.start()
			g.await("it has been seen working", func() bool { return len(g.missed("+worked")) == 0 })
			cloud.Preempt(cloud.Live()[0].ID, 0)
			g.await("the job runs again", func() bool { return cloud.Created() > 1 && g.running(1)() })
			g.windDown()
			if counts := g.queue.Counts(); cloud.Created() != 2 || counts.Requeued != 1 || counts.Finished != 1 {
				t.Errorf("%d instances were made, for the jobs %+v", cloud.Created(), counts)
			}
			g.wantKilledAround("requeue")
		})
	}
}

func TestKilledAtEveryPointOfAHostThatNeverJoins(t *testing.T) {
	for kind, calls := range cloudCalls {
		t.Run(kind.Name, func(t *testing.T) {
			g := newKiller(t, kind)
			cloud := g.Providers[0]
			g.queue = queue.New(queue.Options{}) // which no instance joins
			cloud.Entry["provHostTimeOut"], g.Settings["EBROKERD_DISPATCH_TIME"] = "1s", "200ms"
			g.then = map[string]func(){"after " + calls.launch: func() {
				g.queue.Do(func(c *queue.Core, now time.Time) { c.Withdraw(now, "1") })
			}}
			g.submit("", 1, time.Hour)
			g.start()
			g.await("it has come and gone", func() bool { return cloud.Created() > 0 && g.live() == 0 })
			if made := cloud.Created(); made != 1 {
				t.Errorf("%d instances were made", made)
			}
			g.wantKilledAround(calls.console, "+reading-console")
		})
	}
}

// Waves of jobs keep hosts of three clouds in every state, while the built
// daemon is killed at random moments.
func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, kind := range trial.Kinds {
		r.addCloud(kind, &trial.Template{ID: "small", Max: 8})
	}
	d := r.newDaemon()
	d.start()
	wave := 0
	for range *kills {
		// Each wave has an account, and so hosts, of its own.
		if r.queue.Counts().Pending == 0 {
			wave++
			r.submit("wave"+strconv.Itoa(wave), 1+rand.IntN(12), rand.N(time.Second))
		}
		time.Sleep(rand.N(500 * time.Millisecond))
		d.restart()
	}
	r.await("the cluster is empty", r.empty)
	r.wantNoHarm()
	t.Logf("%d kills, while %d jobs ran in %d waves", *kills, r.queue.Counts().Finished, wave)
}
