package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebroker-project/ebroker/internal/plugin/status"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func TestMain(m *testing.M) {
	// Were a fault to reach default credentials, they must find no real identity.
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("GCE_METADATA_HOST", "127.0.0.1:0")
	os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", os.DevNull)
	if os.Getenv(killAt) != "" {
		serveUntilKilled()
	}
	m.Run()
}

const (
	startDelay = 20 * time.Second
	pollPeriod = 30 * time.Second
)

// world plays IBM's daemon, with one provider on a simulated cloud.
type world struct {
	*testing.T
	site  *trial.Site
	cloud *trial.Provider
	small *trial.Template
	env   map[string]string
	// scripts is the folder through which calls are said to come.
	scripts string
	// lsf is what LSF's own commands say.
	lsf        *commands
	simulation *site.Simulation
	// period is the time between two polls.
	period time.Duration
}

func newWorld(t *testing.T, kind *trial.Kind, serve func(http.Handler) string, transport http.RoundTripper) *world {
	w := &world{T: t, site: trial.NewSite(t), small: &trial.Template{ID: "small"}, lsf: &commands{err: exec.ErrNotFound}}
	w.cloud = w.site.Add("cloud", kind, serve, w.small)
	w.site.Settings = map[string]string{}
	w.simulation = &site.Simulation{Transport: transport, Scheduler: w.lsf}
	w.env = map[string]string{
		"PROVIDER_NAME": "cloud", "PRO_CONF_DIR": filepath.Join(w.site.Dir, "cloud"), "PRO_DATA_DIR": t.TempDir(),
		"PRO_LSF_LOGDIR": t.TempDir(), "LSF_ENVDIR": w.site.Dir, "SCRIPT_OPTIONS": "-DclusterName=" + trial.Cluster,
	}
	w.site.Write()
	return w
}

// on plays a story in virtual time.
func on(t *testing.T, kind *trial.Kind, story func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		network := sim.NewNetwork()
		t.Cleanup(network.Close)
		w := newWorld(t, kind, func(h http.Handler) string {
			network.Handle("cloud.test", h)
			return "https://cloud.test"
		}, network.Transport())
		w.period = pollPeriod
		w.cloud.Tune(func(k *sim.Knobs) { k.StartDelay, k.EndDelay = startDelay, startDelay })
		story(w)
	})
}

func onEveryCloud(t *testing.T, story func(*world)) {
	for _, kind := range trial.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			on(t, kind, story)
		})
	}
}

// onLoopback gives a world in real time, which other processes can reach.
func onLoopback(t *testing.T, kind *trial.Kind) *world {
	transport := sim.LoopbackTransport()
	t.Cleanup(transport.CloseIdleConnections)
	w := newWorld(t, kind, func(h http.Handler) string {
		listener, err := sim.Listen(h)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(listener.Close)
		return listener.TLSURL
	}, transport)
	w.cloud.Config["CA_FILE"] = w.site.WriteFile("ca.pem", string(sim.CAPEM()))
	w.period = 100 * time.Millisecond
	w.site.Write()
	return w
}

// lists has LSF's commands answer, with the management host and some others.
func (c *commands) lists(hosts ...scheduler.Host) {
	c.err = nil
	c.hosts = slices.Concat(hosts, []scheduler.Host{{Name: "manager", Status: scheduler.Closed}})
}

// commands are LSF's. They close the hosts that they are told to.
type commands struct {
	hosts []scheduler.Host
	err   error
}

func (c *commands) Observe(context.Context) (*scheduler.Observation, error) {
	return &scheduler.Observation{Hosts: slices.Clone(c.hosts)}, c.err
}

func (c *commands) Act(_ context.Context, verb scheduler.Verb, targets []scheduler.Target) error {
	for i, h := range c.hosts {
		if verb == scheduler.Close && slices.ContainsFunc(targets, func(t scheduler.Target) bool { return t.Name == h.Name }) {
			c.hosts[i].Status = scheduler.Closed
		}
	}
	return nil
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T any](w *world, what string, got, want T) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) contains(what, got, want string) {
	w.Helper()
	if !strings.Contains(got, want) {
		w.Fatalf("%s is %q, want it to hold %q", what, got, want)
	}
}

func (w *world) input(request any) string {
	text, isText := request.(string)
	if !isText {
		data, err := json.Marshal(request)
		w.must(err)
		text = string(data)
	}
	file, err := os.CreateTemp(w.env["PRO_LSF_LOGDIR"], "input")
	w.must(err)
	defer file.Close()
	_, err = file.WriteString(text)
	w.must(err)
	return file.Name()
}

// run makes one call, with nothing kept in memory from the last.
func (w *world) run(op scriptproto.Operation, request any) (stdout []byte, err error) {
	var out bytes.Buffer
	err = Call{
		Operation: op, Input: w.input(request), ScriptDir: w.scripts, Stdout: &out,
		Getenv: func(key string) string { return w.env[key] }, simulation: w.simulation,
	}.Serve(w.Context())
	return out.Bytes(), err
}

func ask[Reply any](w *world, op scriptproto.Operation, request any) Reply {
	w.Helper()
	stdout, err := w.run(op, request)
	w.must(err)
	reply, err := scriptproto.Decode[Reply](stdout)
	w.must(err)
	return reply
}

// refused wants exit status 1, and gives the reason on stdout.
func (w *world) refused(op scriptproto.Operation, request any) string {
	w.Helper()
	stdout, failure := w.run(op, request)
	outcome, err := scriptproto.Decode[scriptproto.Outcome](stdout)
	if failure == nil || err != nil {
		w.Fatalf("%s printed %s (%v), want a failure", op, stdout, err)
	}
	return outcome.Message + outcome.Error
}

func orderOf(count int) scriptproto.Order {
	return scriptproto.Order{Template: scriptproto.OrderedTemplate{ID: "small", Count: scriptproto.Number(count)}, Account: "verif"}
}

func pollOf(id scriptproto.Text) scriptproto.Poll {
	return scriptproto.Poll{Requests: []scriptproto.Polled{{ID: id}}}
}

func listOf(hosts ...scriptproto.Host) scriptproto.Hosts {
	return scriptproto.Hosts{Machines: append([]scriptproto.Host{}, hosts...)}
}

func (w *world) request(count int) scriptproto.Text {
	w.Helper()
	return *ask[scriptproto.Receipt](w, scriptproto.RequestMachines, orderOf(count)).ID
}

func (w *world) poll(id scriptproto.Text) scriptproto.Progress {
	w.Helper()
	return ask[scriptproto.Progress](w, scriptproto.GetRequestStatus, pollOf(id))
}

// await polls until a request is over.
func (w *world) await(id scriptproto.Text) scriptproto.Progress {
	w.Helper()
	for range 100 {
		if p := w.poll(id); p.Requests[0].Status != scriptproto.Running {
			return p
		}
		time.Sleep(w.period)
	}
	w.Fatalf("request %s does not end: %+v", id, w.poll(id))
	return scriptproto.Progress{}
}

func succeeded(p scriptproto.Progress) (hosts []scriptproto.Host) {
	for _, m := range p.Requests[0].Machines {
		if m.Result == scriptproto.Succeed {
			hosts = append(hosts, m.Host)
		}
	}
	return hosts
}

func (w *world) borrow(count int) []scriptproto.Host {
	w.Helper()
	hosts := succeeded(w.await(w.request(count)))
	equal(w, "the hosts that were given", len(hosts), count)
	return hosts
}

func (w *world) returnHosts(hosts ...scriptproto.Host) {
	w.Helper()
	p := w.await(*ask[scriptproto.Receipt](w, scriptproto.RequestReturnMachines, listOf(hosts...)).ID)
	equal(w, "the return's status", p.Requests[0].Status, scriptproto.Complete)
	equal(w, "the hosts that were ended", succeeded(p), hosts)
}

func (w *world) reclaims(hosts ...scriptproto.Host) []scriptproto.Reclaim {
	w.Helper()
	return ask[scriptproto.Reclaims](w, scriptproto.GetReturnRequests, listOf(hosts...)).Requests
}

// pass lets time go by, while LSF asks about its hosts.
func (w *world) pass(d time.Duration, hosts ...scriptproto.Host) {
	w.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(2 * pollPeriod) {
		equal(w, "the hosts that are reclaimed", w.reclaims(hosts...), nil)
	}
}

func (w *world) available() int {
	w.Helper()
	return int(*ask[scriptproto.Catalogue[scriptproto.Availability]](w, scriptproto.GetAvailableTemplates, "{}").Templates[0].Available)
}

// wantLive checks the truth: that just these hosts are left in the cloud.
func (w *world) wantLive(hosts ...scriptproto.Host) {
	w.Helper()
	var got, want []string
	for _, m := range w.cloud.Live() {
		got = append(got, m.ID)
	}
	for _, h := range hosts {
		want = append(want, string(h.ID))
	}
	slices.Sort(got)
	slices.Sort(want)
	equal(w, "the machines in the cloud", got, want)
	equal(w, "what is left behind", w.cloud.Leftovers(), nil)
}

func (w *world) stateDir() string {
	return filepath.Join(w.env["PRO_DATA_DIR"], "ebroker", w.env["PROVIDER_NAME"])
}

// errorCodes are those that ebadmin would show, oldest first.
func (w *world) errorCodes() (codes []string) {
	w.Helper()
	s, err := status.Read(w.stateDir())
	w.must(err)
	for _, e := range s.Errors {
		codes = append(codes, e.Code)
	}
	return codes
}

// environ is the environment of a script that runs as a process.
func (w *world) environ() []string {
	env := []string{"PATH=" + w.env["PRO_LSF_LOGDIR"]} // where there are no commands of LSF's
	for _, key := range []string{"AWS_EC2_METADATA_DISABLED", "GCE_METADATA_HOST", "GOOGLE_APPLICATION_CREDENTIALS"} {
		env = append(env, key+"="+os.Getenv(key))
	}
	for key, value := range w.env {
		env = append(env, fmt.Sprintf("%s=%s", key, value))
	}
	return env
}
