package aws

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const simHost = "ec2.test"

func (s site) simKeys() map[string]string {
	s.Helper()
	keys, err := simec2.Config("http://"+simHost, s.dir)
	if err != nil {
		s.Fatal(err)
	}
	keys["AWS_REGION"] = "eu-west-1"
	return keys
}

// client is a provider, driven as the broker would drive it.
type client struct {
	site
	*provider
	// keys are those of the config file, and take effect at the next open.
	keys      map[string]string
	transport http.RoundTripper
	logged    strings.Builder
	launches  int
}

// open opens the provider afresh, as a restart does.
func (c *client) open() {
	c.Helper()
	p, err := c.site.settings(c.keys).Open(providers.Options{
		Name: "aws", Cluster: "lab", Transport: c.transport, Log: slog.New(slog.NewTextHandler(&c.logged, nil)),
	})
	if err != nil {
		c.Fatal(err)
	}
	c.provider = p.(*provider)
}

func (c *client) request(t *templates.Template, count int) providers.Launch {
	c.launches++
	return providers.Launch{
		Template: t, Pools: t.Pools, Count: count, Min: 1,
		Ownership: providers.Ownership{
			Cluster: "lab", Provider: "aws", Template: t.ID, Account: "default", Owner: "owner-1",
			Launch: fmt.Sprintf("00000000-0000-4000-8000-%012x", c.launches),
		},
	}
}

func (c *client) launch(l providers.Launch) providers.Launched {
	c.Helper()
	launched, err := c.Launch(c.Context(), l)
	if err != nil {
		c.Fatalf("the launch failed: %v", err)
	}
	return launched
}

// start launches from a template's keys.
func (c *client) start(members string, count int) []providers.Instance {
	c.Helper()
	return c.launch(c.request(c.template(members), count)).Instances
}

func (c *client) snapshot(q providers.Query) providers.Snapshot {
	c.Helper()
	s, err := c.Snapshot(c.Context(), q)
	if err != nil {
		c.Fatalf("the snapshot failed: %v", err)
	}
	return s
}

// snapshotError is that of a snapshot that has to fail with a class.
func (c *client) snapshotError(class providers.Class) providers.Error {
	c.Helper()
	_, err := c.Snapshot(c.Context(), providers.Query{})
	return wantClass(c, err, class)
}

// world is a client of a simulated EC2, in memory.
type world struct {
	*client
	cloud   *sim.Cloud
	server  *simec2.Server
	network *sim.Network
}

func newWorld(t testing.TB) *world {
	w := &world{cloud: sim.NewCloud(sim.Knobs{}), network: sim.NewNetwork()}
	t.Cleanup(w.network.Close)
	t.Cleanup(w.cloud.Close)
	w.server = simec2.New(w.cloud)
	w.network.Handle(simHost, w.server)
	s := newSite(t)
	s.write("fleet.json", weightedFleet)
	w.client = &client{site: s, keys: s.simKeys(), transport: w.network.Transport()}
	w.open()
	return w
}

// play runs a story in virtual time.
func play(t *testing.T, story func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { story(newWorld(t)) })
}

// madeFrom is what EC2 made an instance from.
func (w *world) madeFrom(i providers.Instance) simec2.Launch {
	m, _ := w.cloud.Machine(i.ID)
	return simec2.Sent(m)
}

func wantClass(t testing.TB, err error, class providers.Class) providers.Error {
	t.Helper()
	e := providers.AsError(err)
	if e == nil || e.Class != class {
		t.Fatalf("the error is %#v, want one of class %s", e, class)
	}
	return *e
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// byPool counts instances, as in {"spot m5.large in subnet-a": 2}.
func byPool(instances []providers.Instance) map[string]int {
	counts := map[string]int{}
	for _, i := range instances {
		counts[i.Pool.String()]++
	}
	return counts
}

func offersOf(ts ...*templates.Template) providers.Query {
	return providers.Query{Templates: ts}
}
