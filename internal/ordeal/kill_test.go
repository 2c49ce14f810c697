package ordeal_test

import (
	"flag"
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

	"github.com/ebroker-project/ebroker/internal/testenv/trial"
)

var kills = flag.Int("kills", 30, "how often TestKilledAtRandom kills the daemon")

// In one life of two hosts, the daemon is killed the first time that it reaches
// each point: before and after each kind of call to the cloud and the scheduler,
// and of commit.
func TestKilledAtEveryPoint(t *testing.T) {
	for kind, calls := range map[*trial.Kind][2]string{
		trial.AWS:    {"RunInstances", "TerminateInstances"},
		trial.Google: {"POST bulkInsert", "DELETE instances/*"},
		trial.Azure:  {"PUT virtualMachines/*", "DELETE virtualMachines/*"},
	} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.addCloud(kind)
			d := r.newDaemon()
			d.command = func() *exec.Cmd {
				cmd := exec.Command(os.Args[0])
				cmd.Env = slices.Concat(d.ebrokerd().Env, []string{gateVariable + "=" + r.url})
				return cmd
			}
			var mu sync.Mutex
			reached := map[string]bool{}
			r.gate.Store(new(func(point string) bool {
				mu.Lock()
				defer mu.Unlock()
				if reached[point] || strings.HasPrefix(point, "after commit") {
					return true
				}
				reached[point] = true
				d.restart()
				return false
			}))
			r.submit("", 2, 500*time.Millisecond)
			d.restart()
			r.await("the cluster is empty", r.empty)
			r.gate.Store(nil)
			r.wantNoHarm()

			mu.Lock()
			defer mu.Unlock()
			for _, call := range []string{calls[0], calls[1], "observe", "admit", "close", "remove"} {
				if !reached["before "+call] || !reached["after "+call] {
					t.Errorf("it was not killed on both sides of %s, but only %q", call, slices.Sorted(maps.Keys(reached)))
				}
			}
			t.Logf("killed at %d points", len(reached))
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
