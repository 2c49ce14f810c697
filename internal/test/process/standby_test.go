package process_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func TestEtcdsDataIsLostWithTheLeader(t *testing.T) {
	var e *testenv.Etcd
	r, leader := working(t, func(r *rig) { e = r.useEtcd() })
	standby := r.newDaemon().start()
	leader.end(syscall.SIGKILL)
	e.Stop()
	r.must(os.RemoveAll(e.DataDir))
	e.Start()
	r.await("the standby finds the hosts", standby.has(3))
	theirs, _ := store.ReadOwner(leader.dir)
	if ours, _ := store.ReadOwner(standby.dir); ours != theirs || !standby.reported("StoreMissing") {
		t.Errorf("its owner ID is %q, want %q and a report", ours, theirs)
	}
	r.finish()
}

func (r *rig) listen() (healthz string) {
	r.set("EBROKERD_LISTEN", fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(r)))
	return "http://" + r.Settings["EBROKERD_LISTEN"] + "/healthz"
}

func TestAFullEtcdIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addCloud(trial.AWS)
	e := testenv.StartEtcdWith(t, "--quota-backend-bytes", "1")
	r.Settings["EBROKERD_ETCD_ENDPOINTS"] = e.Addr
	healthz := r.listen()
	d := r.newDaemon().start()
	r.await("it says why none leads", func() bool { return strings.Contains(fmt.Sprint(d.ask()), "etcdctl alarm disarm") })
	reply, err := http.Get(healthz)
	r.must(err)
	reply.Body.Close()
	if reply.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("/healthz gave %s", reply.Status)
	}
}

func TestADryRunThatStartsFirstTakesNothingOfTheRealDaemons(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addCloud(trial.AWS)
	healthz := r.listen()
	d, dry := r.newDaemon(), r.newDaemon()
	dry.Client = api.NewClient(api.DryRunSocket(filepath.Join(d.dir, "socket")))
	dry.command = func() *exec.Cmd { return d.ebrokerd("run", "--dry-run") }
	dry.start()
	d.start()
	for daemon, want := range map[*daemon]bool{dry: true, d: false} {
		steered, err := daemon.Steer(t.Context(), api.Steering{Verb: api.Pause, Pause: api.Paused{Launches: true}})
		if err != nil || steered.DryRun != want {
			t.Errorf("got %+v, %v; want a dry run: %t", steered, err, want)
		}
	}
	if _, err := dry.Steer(t.Context(), api.Steering{Verb: api.Backup}); !strings.HasPrefix(fmt.Sprint(err), "dry run: ") {
		t.Errorf("a backup gave %v", err)
	}
	if answer := testenv.Fetch(t, healthz); answer != "ok\n" {
		t.Errorf("the real port answers %q", answer)
	}
}
