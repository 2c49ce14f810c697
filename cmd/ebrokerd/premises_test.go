package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/mqtt"
)

// waitLimit is generous, since it is reached only on the way to a failure.
const waitLimit = 90 * time.Second

// premises are a site on which the built programs run, in real time. Its batch
// system is testdata/scheduler, and all that it can reach is on loopback.
type premises struct {
	testing.TB
	*trial.Site
	env []string
}

func newPremises(t testing.TB) *premises {
	p := &premises{TB: t, Site: trial.NewSite(t)}
	// The test's own folder can be too deep for a socket.
	short, err := os.MkdirTemp("", "eb") //nolint:usetesting // see above
	p.must(err)
	t.Cleanup(func() { os.RemoveAll(short) })

	fence := p.tripwire("the way out of loopback")
	programs := filepath.Dir(testenv.Build(t, "./cmd/ebrokerd"))
	testenv.Build(t, "./cmd/ebadmin")
	p.env = []string{
		"PATH=" + programs + ":" + os.Getenv("PATH"), "HOME=" + short, "TMPDIR=" + short, "LSF_ENVDIR=" + p.Dir,
		"HTTPS_PROXY=http://" + fence, "HTTP_PROXY=http://" + fence,
		"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=" + fence,
	}

	script := filepath.Join(p.Dir, "batch", "scheduler")
	p.pend("[]")
	p.must(errors.Join(
		os.Symlink(filepath.Join(testenv.Root(t), "cmd/ebrokerd/testdata/scheduler"), script),
		os.Mkdir(filepath.Join(p.Dir, "batch", "hosts"), 0o755),
	))
	for key, value := range map[string]string{
		"EBROKERD_SCHEDULER_SCRIPT": script, "EBROKERD_STATE_DIR": "state", "EBROKERD_SOCKET": short + "/socket",
		"LSB_RC_UPDATE_INTERVAL": "200ms", "LSB_RC_QUERY_INTERVAL": "500ms", "LSB_RC_EXTERNAL_HOST_IDLE_TIME": "300ms",
		"CA_FILE": p.WriteFile("ca.pem", string(sim.CAPEM())),
	} {
		p.Settings[key] = value
	}
	return p
}

// tripwire is a "host:port" to which nothing may connect.
func (p *premises) tripwire(what string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.Errorf("something has connected to %s", what)
			conn.Close()
		}
	})
	p.Cleanup(func() {
		listener.Close()
		watching.Wait()
	})
	return listener.Addr().String()
}

// serve puts a handler on loopback, behind TLS.
func (p *premises) serve(h http.Handler) (url string) {
	listener, err := sim.Listen(h)
	p.must(err)
	p.Cleanup(listener.Close)
	return listener.TLSURL
}

// addCloud gives the site a provider that is named for its kind, with the template "small".
func (p *premises) addCloud(kind *trial.Kind) *trial.Provider {
	return p.Add(kind.Name, kind, p.serve, &trial.Template{ID: "small"})
}

// pend replaces the pending jobs.
func (p *premises) pend(jobs string) {
	p.must(os.Rename(p.WriteFile("batch/next", jobs), filepath.Join(p.Dir, "batch", "pending")))
}

// borrow has jobs pend until so many hosts have joined, and then run on them.
func (p *premises) borrow(hosts int, jobs string) []api.Host {
	p.Helper()
	p.pend(jobs)
	p.await(fmt.Sprintf("%d hosts have joined", hosts), func() bool { return len(p.hosts("allocated")) == hosts })
	joined := p.hosts("allocated")
	// An observation in between must not see busy hosts and the same jobs pending.
	p.run(0, "ebadmin", "rc", "pause")
	for _, h := range joined {
		p.WriteFile("batch/busy/"+h.InstanceID, "")
	}
	p.pend("[]")
	p.awaitObservation()
	p.run(0, "ebadmin", "rc", "resume")
	return joined
}

// awaitObservation returns once the daemon has seen the batch system as it is now.
func (p *premises) awaitObservation() {
	p.Helper()
	since := time.Now()
	p.await("the scheduler is observed", func() bool {
		at := ask[api.View](p, "rc", "view").Observation.At
		return at != nil && at.After(since)
	})
}

// finish ends the running jobs.
func (p *premises) finish() { p.must(os.RemoveAll(filepath.Join(p.Dir, "batch", "busy"))) }

// awaitReturn waits until so many hosts are done, and have left the cluster.
func (p *premises) awaitReturn(hosts int) {
	p.Helper()
	p.await("every host is returned", func() bool {
		members, _ := os.ReadDir(filepath.Join(p.Dir, "batch", "hosts"))
		return len(members) == 0 && len(p.hosts("done")) == hosts
	})
}

func (p *premises) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Build(p, "./cmd/"+program), args...)
	cmd.Env = p.env
	return cmd
}

// run runs a program to its end, and gives all that it printed.
func (p *premises) run(wantStatus int, program string, args ...string) string {
	p.Helper()
	cmd := p.command(program, args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantStatus {
		p.Fatalf("%s %q: got %v, want exit status %d:\n%s", program, args, err, wantStatus, output)
	}
	return string(output)
}

func ask[Reply any](p *premises, args ...string) (reply Reply) {
	p.Helper()
	p.must(json.Unmarshal([]byte(p.run(0, "ebadmin", append(args, "--json")...)), &reply))
	return reply
}

func (p *premises) hosts(state string) (hosts []api.Host) {
	p.Helper()
	for _, h := range ask[api.Hosts](p, "hosts", "-rconly").Borrowed {
		if h.State == state {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (p *premises) errors() []mqtt.Error {
	p.Helper()
	return ask[api.Errors](p, "rc", "error").Errors
}

func (p *premises) await(what string, so func() bool) {
	p.Helper()
	for deadline := time.Now().Add(waitLimit); !so(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("waited in vain until %s", what)
		}
	}
}

func (p *premises) mentions(what, text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func (p *premises) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// process is a program that runs beside the test.
type process struct {
	*exec.Cmd
	premises *premises
	output   string
	// terminate sends SIGTERM, and waits.
	terminate func()
}

// background starts a program. What it prints, unless sent elsewhere, is kept.
func (p *premises) background(cmd *exec.Cmd) *process {
	p.Helper()
	output, err := os.Create(filepath.Join(p.TempDir(), "output"))
	p.must(err)
	defer output.Close()
	cmd.Stderr = output
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	running := &process{Cmd: cmd, premises: p, output: output.Name()}
	p.Cleanup(func() {
		if text := running.printed(); p.Failed() {
			p.Logf("the last output of %q:\n%s", cmd.Args, text[max(0, len(text)-4<<10):])
		}
	})
	running.terminate = testenv.Start(p, cmd)
	return running
}

// startDaemon writes the site's files, and returns once the daemon answers.
func (p *premises) startDaemon(args ...string) *process {
	p.Helper()
	p.Write()
	daemon := p.background(p.command("ebrokerd", append([]string{"run"}, args...)...))
	daemon.awaitText("ebrokerd is running")
	return daemon
}

func (r *process) printed() string {
	text, _ := os.ReadFile(r.output)
	return string(text)
}

func (r *process) awaitText(text string) {
	r.premises.Helper()
	r.premises.await(fmt.Sprintf("%s has printed %q", filepath.Base(r.Path), text), func() bool { return strings.Contains(r.printed(), text) })
}

func (r *process) signal(s syscall.Signal) { r.premises.must(r.Process.Signal(s)) }

// stop is terminate, for a program that must take it well.
func (r *process) stop() {
	r.premises.Helper()
	r.terminate()
	if !r.ProcessState.Success() {
		r.premises.Errorf("after SIGTERM, %s ended with %s", filepath.Base(r.Path), r.ProcessState)
	}
}
