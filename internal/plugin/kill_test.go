package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

// killAt has the test program serve one call, and die at that moment of it. A
// moment comes before and after each request to the cloud and each use of the store.
const killAt = "EBROKER_TEST_KILL_AT"

type fuse struct{ left atomic.Int32 }

func (f *fuse) burn() {
	if f.left.Add(-1) <= 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

// around is a moment now, and another when its result is called.
func (f *fuse) around() func() {
	f.burn()
	return f.burn
}

type fusedTransport struct {
	*fuse
	inner http.RoundTripper
}

func (t fusedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer t.around()()
	return t.inner.RoundTrip(r)
}

type fusedStore struct {
	*fuse
	keeper
}

func (s fusedStore) Notes(ctx context.Context) ([]byte, error) {
	defer s.around()()
	return s.keeper.Notes(ctx)
}

func (s fusedStore) Commit(ctx context.Context, c fleet.Changes) error {
	if !c.Empty() {
		defer s.around()()
	}
	return s.keeper.Commit(ctx, c)
}

func (s fusedStore) CommitNoted(ctx context.Context, notes []byte, c fleet.Changes) error {
	defer s.around()()
	return s.keeper.CommitNoted(ctx, notes, c)
}

func serveUntilKilled() {
	moment, _ := strconv.Atoi(os.Getenv(killAt))
	f := &fuse{}
	f.left.Store(int32(moment))
	// The simulator's authority is new in every process.
	transport := sim.LoopbackTransport()
	authority, _ := os.ReadFile(filepath.Join(os.Getenv("LSF_ENVDIR"), "ca.pem"))
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority)
	err := Call{
		Operation: scriptproto.Operation(os.Args[1]), Input: os.Args[2], Getenv: os.Getenv, Stdout: os.Stdout,
		simulation: &site.Simulation{Transport: fusedTransport{f, transport}},
		tap:        func(k keeper) keeper { return fusedStore{f, k} },
	}.Serve(context.Background())
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// victim makes one call in a process that is killed.
type victim struct {
	*world
	moment int
	killed bool
}

// die reports whether the whole reply had been printed.
func (v *victim) die(op scriptproto.Operation, request any) (printed bool) {
	self, err := os.Executable()
	v.must(err)
	cmd := exec.Command(self, string(op), v.input(request))
	cmd.Env = append(v.environ(), fmt.Sprintf("%s=%d", killAt, v.moment))
	v.cloud.ResetCounts()
	stdout, err := cmd.Output()
	exit, _ := errors.AsType[*exec.ExitError](err)
	v.killed = exit != nil && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if err != nil && !v.killed {
		v.Fatalf("%s failed by itself (%v): %s", op, err, stdout)
	}
	if !v.killed && v.cloud.Calls(sim.OpAny) == 0 {
		v.Fatalf("%s never reached the cloud: %s", op, stdout)
	}
	return len(stdout) > 0
}

// timeOut lets provHostTimeOut pass for every host that LSF has not got.
func (v *victim) timeOut(hosts ...scriptproto.Host) {
	v.lsf.lists()
	v.reclaims(hosts...) // a launch that was cut off is still repeated
	v.cloud.Entry["provHostTimeOut"] = "1ms"
	v.site.Write()
	for range 2 {
		time.Sleep(2 * time.Millisecond)
		v.reclaims(hosts...)
	}
}

// deaths are the calls of a life cycle. LSF discards the output of a script that was killed.
var deaths = map[string]func(*victim){
	"getAvailableTemplates": func(v *victim) {
		v.die(scriptproto.GetAvailableTemplates, "{}")
		v.wantLive(v.borrow(2)...)
	},
	"requestMachines, asked again": func(v *victim) {
		printed := v.die(scriptproto.RequestMachines, orderOf(2))
		hosts := v.borrow(2)
		if !printed {
			equal(v.world, "the machines made", v.cloud.Created(), 2)
		}
		v.timeOut(hosts...)
		v.wantLive(hosts...)
	},
	"requestMachines, asked again for fewer": func(v *victim) {
		v.die(scriptproto.RequestMachines, orderOf(2))
		hosts := v.borrow(1)
		v.timeOut(hosts...)
		v.wantLive(hosts...)
	},
	"requestMachines, never asked again": func(v *victim) {
		v.die(scriptproto.RequestMachines, orderOf(2))
		v.timeOut()
		v.wantLive()
	},
	"getRequestStatus of a launch": func(v *victim) {
		id := v.request(2)
		v.die(scriptproto.GetRequestStatus, pollOf(id))
		hosts := succeeded(v.await(id))
		v.timeOut()
		v.wantLive(hosts...)
		equal(v.world, "the machines given and made", []int{len(hosts), v.cloud.Created()}, []int{2, 2})
	},
	"getRequestStatus, never asked again": func(v *victim) {
		printed := v.die(scriptproto.GetRequestStatus, pollOf(v.request(2)))
		v.timeOut()
		if !printed {
			v.wantLive()
		}
	},
	"getReturnRequests": func(v *victim) {
		hosts := v.borrow(2)
		v.cloud.Stop(string(hosts[0].ID))
		v.die(scriptproto.GetReturnRequests, listOf(hosts...))
		equal(v.world, "the hosts reported", v.reclaims(hosts...), []scriptproto.Reclaim{{Name: hosts[0].Name, ID: hosts[0].ID}})
		v.wantLive(hosts[1])
	},
	"requestReturnMachines": func(v *victim) {
		hosts := v.borrow(3)
		v.die(scriptproto.RequestReturnMachines, listOf(hosts[:2]...))
		v.returnHosts(hosts[:2]...)
		v.wantLive(hosts[2])
	},
	"getRequestStatus of a return": func(v *victim) {
		hosts := v.borrow(2)
		id := *ask[scriptproto.Receipt](v.world, scriptproto.RequestReturnMachines, listOf(hosts...)).ID
		v.die(scriptproto.GetRequestStatus, pollOf(id))
		equal(v.world, "the hosts ended", succeeded(v.await(id)), hosts)
		v.wantLive()
	},
}

func TestKilledAtEveryMoment(t *testing.T) {
	for _, kind := range trial.Kinds {
		for name, story := range deaths {
			t.Run(kind.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				moments := 0
				for killed := true; killed && !t.Failed(); moments++ {
					t.Run(strconv.Itoa(moments+1), func(t *testing.T) {
						v := &victim{world: onLoopback(t, kind), moment: moments + 1}
						story(v)
						killed = v.killed
					})
				}
				if moments < 6 {
					t.Errorf("the call had only %d moments at which to die", moments-1)
				}
			})
		}
	}
}
