package process_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

// patience is generous, since only a failure waits for it.
const patience = 2 * time.Minute

// rig is a site on loopback, whose every call to a cloud or the scheduler
// passes a gate before it takes effect and again before it is answered.
type rig struct {
	testing.TB
	*trial.Site
	queue *queue.Queue
	jobs  atomic.Int32
	// gate, if set, is told of each point that a call passes, and may stop it there.
	gate atomic.Pointer[func(point string) (pass bool)]
	// observe writes an observation.
	observe func(io.Writer) error
	// url is where the scheduler's script calls.
	url string
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, Site: trial.NewSite(t), queue: queue.New(queue.Options{})}
	r.observe = func(w io.Writer) error {
		o, _ := r.queue.Observe(context.Background()) // it fails only with its context
		return json.NewEncoder(w).Encode(scheduler.Observation{Jobs: o.Jobs, Hosts: append([]scheduler.Host{}, o.Hosts...)})
	}
	server := httptest.NewServer(r.gated(func(req *http.Request, _ []byte) string { return req.URL.Path[1:] }, http.HandlerFunc(r.schedule)))
	t.Cleanup(server.Close)
	r.url = server.URL
	script := r.WriteScript("scheduler", fmt.Sprintf("exec %s -qsSf --noproxy '*' --data-binary @- %s/$1", testenv.Peer(t, "curl"), r.url))
	for key, value := range map[string]string{
		"EBROKERD_SCHEDULER_SCRIPT": script, "CA_FILE": r.WriteFile("ca.pem", string(sim.CAPEM())), "LSB_RC_MQTT_ERROR_LIMIT": "1000",
		"LSB_RC_UPDATE_INTERVAL": "100ms", "LSB_RC_QUERY_INTERVAL": "200ms", "LSB_RC_EXTERNAL_HOST_IDLE_TIME": "200ms",
	} {
		r.Settings[key] = value
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) schedule(w http.ResponseWriter, req *http.Request) {
	var err error
	switch verb := scheduler.Verb(req.URL.Path[1:]); {
	case verb == "observe":
		err = r.observe(w)
	case !strings.HasPrefix(string(verb), "commit") && !strings.HasPrefix(string(verb), "hook"): // those only pass the gate
		var call struct{ Hosts []scheduler.Target }
		if err = json.NewDecoder(req.Body).Decode(&call); err == nil {
			for i := range call.Hosts {
				call.Hosts[i].Shape.Slots = 4
			}
			err = r.queue.Act(req.Context(), verb, call.Hosts)
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (r *rig) gated(name func(*http.Request, []byte) string, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		gate := r.gate.Load()
		if gate == nil {
			h.ServeHTTP(w, req)
			return
		}
		body, err := io.ReadAll(req.Body)
		call, reply := name(req, body), httptest.NewRecorder()
		if err != nil || !(*gate)("before "+call) {
			panic(http.ErrAbortHandler)
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		h.ServeHTTP(reply, req)
		if !(*gate)("after " + call) {
			panic(http.ErrAbortHandler)
		}
		for key, values := range reply.Header() {
			w.Header()[key] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // its caller may be dead
	})
}

// addCloud gives the site a provider, by default with one template.
func (r *rig) addCloud(kind *trial.Kind, list ...*trial.Template) {
	if len(list) == 0 {
		list = []*trial.Template{{ID: "small"}}
	}
	p := r.Add(kind.Name, kind, r.serve, list...)
	p.Tune(func(k *sim.Knobs) { k.StartDelay, k.EndDelay = 50*time.Millisecond, 50*time.Millisecond })
	r.attach(p)
}

func (r *rig) serve(h http.Handler) (url string) {
	listener, err := sim.Listen(r.gated(cloudCall, h))
	r.must(err)
	r.Cleanup(listener.Close)
	return listener.TLSURL
}

func (r *rig) attach(p *trial.Provider) {
	r.queue.Attach(p.Cloud, func(sim.Machine) time.Duration { return 100 * time.Millisecond })
}

// cloudCall names a kind of call: EC2's action, or the method and the fixed words of the path.
func cloudCall(req *http.Request, body []byte) string {
	if action, found := bytes.CutPrefix(body, []byte("Action=")); found {
		action, _, _ = bytes.Cut(action, []byte("&"))
		return string(action)
	}
	words := strings.Split(req.URL.Path, "/")
	last := words[len(words)-1]
	if strings.ContainsAny(last, "-0123456789") {
		last = words[len(words)-2] + "/*"
	}
	return req.Method + " " + last
}

// submit queues jobs that each fill a host. Hosts of one account take no jobs of another.
func (r *rig) submit(account string, count int, runTime time.Duration) {
	job := scheduler.Job{ID: strconv.Itoa(int(r.jobs.Add(1))), Account: account, Count: count, Slots: 4, SlotsPerHost: 4}
	r.must(r.queue.Submit(queue.Job{Job: job, RunTime: runTime}))
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain until %s; the jobs are %+v, on %d instances", what, r.queue.Counts(), r.live())
		}
	}
}

func (r *rig) live() (n int) {
	for _, p := range r.Providers {
		n += len(p.Live()) + len(p.Leftovers())
	}
	return n
}

func (r *rig) running(jobs int) func() bool {
	return func() bool { return r.queue.Counts().Running == jobs }
}

// empty reports whether every job has finished, and nothing is left of any host.
func (r *rig) empty() bool {
	o, _ := r.queue.Observe(context.Background())
	return r.queue.Counts().Left()+r.live()+len(o.Hosts) == 0
}

// wantNoHarm is for a rig that is empty: no duplicate, no leak and no job disturbed.
func (r *rig) wantNoHarm() {
	r.Helper()
	counts, created := r.queue.Counts(), 0
	for _, p := range r.Providers {
		created += p.Created()
	}
	if created > counts.Submitted || counts.Lost+counts.Requeued > 0 || !r.empty() {
		r.Errorf("%d instances were made and %d are left, for the jobs %+v", created, r.live(), counts)
	}
}

// daemon is one installation of ebrokerd, with a state folder and a socket of its own.
type daemon struct {
	*api.Client
	rig *rig
	dir string
	// command gives the process to start.
	command func() *exec.Cmd
	log     transcript

	mu      sync.Mutex
	process *exec.Cmd
}

func (r *rig) newDaemon() *daemon {
	dir, err := os.MkdirTemp("", "ebroker") // a socket's path must be short
	r.must(err)
	d := &daemon{rig: r, dir: dir, Client: api.NewClient(filepath.Join(dir, "socket"))}
	d.command = func() *exec.Cmd { return d.ebrokerd("run") }
	r.Cleanup(func() {
		d.end(syscall.SIGKILL)
		if text := d.log.String(); r.Failed() {
			r.Logf("the end of a daemon's log:\n%s", text[max(0, len(text)-4<<10):])
		}
		os.RemoveAll(dir)
	})
	r.Write()
	testenv.Build(r, "./cmd/ebrokerd")
	return d
}

func (d *daemon) ebrokerd(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Build(d.rig, "./cmd/ebrokerd"), args...)
	cmd.Env = []string{
		"LSF_ENVDIR=" + d.rig.Dir, "EBROKERD_STATE_DIR=" + d.dir, "EBROKERD_SOCKET=" + filepath.Join(d.dir, "socket"),
		"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=127.0.0.1:1",
	}
	return cmd
}

// run runs a command of this installation to its end, and gives all that it printed.
func (d *daemon) run(args ...string) (string, error) {
	output, err := d.ebrokerd(args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("ebrokerd %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// refusesToStart wants the daemon, with more in its environment, to fail and
// name a cause. It gives all that was printed.
func (d *daemon) refusesToStart(cause string, env ...string) string {
	d.rig.Helper()
	cmd := d.ebrokerd("run")
	cmd.Env = append(cmd.Env, env...)
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !bytes.Contains(output, []byte(cause)) {
		d.rig.Errorf("with %q it ended with %v, and did not name %s: %s", env, cmd.ProcessState, cause, output)
	}
	return string(output)
}

// restart kills the process, if there is one, and starts another.
func (d *daemon) restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLocked(syscall.SIGKILL)
	d.process = d.command()
	d.process.Stdout, d.process.Stderr, d.process.WaitDelay = &d.log, &d.log, time.Second
	if err := d.process.Start(); err != nil {
		d.rig.Error(err)
		d.process = nil
	}
}

// start is restart, and waits until the daemon answers.
func (d *daemon) start() *daemon {
	d.rig.Helper()
	d.restart()
	d.rig.await("the daemon answers", func() bool { return !errors.Is(d.ask(), api.ErrNoDaemon) })
	return d
}

func (d *daemon) ask() error {
	_, err := d.Info(context.Background())
	return err
}

func (d *daemon) end(signal syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLocked(signal)
}

func (d *daemon) endLocked(signal syscall.Signal) {
	if d.process == nil {
		return
	}
	_ = d.process.Process.Signal(signal) // Wait tells if it had ended
	_ = d.process.Wait()
	if state := d.process.ProcessState; state.Exited() && (signal == syscall.SIGKILL || !state.Success()) {
		d.rig.Errorf("the daemon had ended by itself: %v", state)
	}
	d.process = nil
}

func (d *daemon) pid() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process.Process.Pid
}

// reported reports whether the daemon shows an error of some class or code.
func (d *daemon) reported(classOrCode string) bool {
	all, _ := d.Errors(context.Background(), api.Query{})
	for _, e := range all.Errors {
		if string(e.Class) == classOrCode || e.Code == classOrCode {
			return true
		}
	}
	return false
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
