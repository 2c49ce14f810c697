package providertest

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// world is a simulated cloud, and a provider opened on it.
type world struct {
	testing.TB
	Subject
	Site
	cloud    *sim.Cloud
	network  *sim.Network
	provider providers.Provider
	// identity is the ownership of new launches, but for their tokens.
	identity providers.Ownership
	tokens   int

	mu sync.Mutex
	// known are the instances that launches and snapshots have shown, by ID.
	known map[string]providers.Instance
}

func newWorld(t testing.TB, s Subject, knobs sim.Knobs) *world {
	w := &world{
		TB: t, Subject: s, cloud: sim.NewCloud(knobs), network: sim.NewNetwork(),
		known: map[string]providers.Instance{},
	}
	t.Cleanup(w.close)
	w.Site = s.Connect(t, w.cloud, w.network)
	w.reopenAs(providers.Ownership{Cluster: "lab", Provider: "cloud", Template: "small", Account: "default", Owner: "owner-1"})
	return w
}

func (w *world) close() {
	w.cloud.Close()
	w.network.Close()
}

// reopenAs opens the provider afresh, as a daemon of that identity would.
func (w *world) reopenAs(identity providers.Ownership) {
	w.Helper()
	p, err := w.Settings.Open(providers.Options{
		Name: identity.Provider, Cluster: identity.Cluster,
		Transport: w.network.Transport(), Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		w.Fatalf("opening the provider: %v", err)
	}
	w.provider, w.identity = p, identity
}

// restart drops all that the provider had in memory.
func (w *world) restart() {
	w.Helper()
	w.reopenAs(w.identity)
}

func (w *world) needRepeatable() {
	if !w.provider.Traits().Repeatable {
		w.Skip("the provider's launches cannot be repeated")
	}
}

func (w *world) needListable() {
	if !w.provider.Traits().Listable {
		w.Skip("the provider cannot list instances by their tags")
	}
}

func (w *world) learn(instances []providers.Instance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, i := range instances {
		w.known[i.ID] = i
	}
}

func (w *world) knownInstances() []providers.Instance {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.known))
}

// pause lets whatever is starting, stopping or ending get there, and be seen.
func (w *world) pause() {
	k := w.cloud.Knobs()
	time.Sleep(max(k.StartDelay, k.EndDelay, k.VisibilityLag) + time.Second)
}

// forget deletes an instance, and waits until the cloud denies all knowledge of it.
func (w *world) forget(i providers.Instance) {
	w.cloud.Delete(i.ID)
	w.pause()
	time.Sleep(sim.GoneFor)
}

// running is the truth about which machines run: their IDs, sorted.
func (w *world) running() []string {
	var found []string
	for _, m := range w.cloud.Machines(func(m *sim.Machine) bool { return m.State == sim.Running }) {
		found = append(found, m.ID)
	}
	slices.Sort(found)
	return found
}

func (w *world) machine(id string) sim.Machine {
	w.Helper()
	m, ok := w.cloud.Machine(id)
	if !ok {
		w.Fatalf("the cloud has no machine %q", id)
	}
	return m
}

// leaveNothing returns all that a restarted daemon would know of or find.
func (w *world) leaveNothing() {
	w.Helper()
	w.cloud.ClearFaults()
	w.restart()
	w.pause()
	var left []providers.Instance
	for _, i := range w.snapshot().Instances {
		if i.State != providers.Gone {
			left = append(left, i)
		}
	}
	w.terminate(left)
	w.pause()
	for _, m := range w.cloud.Live() {
		w.Errorf("machine %s is left behind, %s", m.ID, m.State)
	}
	for _, l := range w.cloud.Leftovers() {
		w.Errorf("%s %s is left behind", l.Kind, l.Name)
	}
}

func (w *world) wantCreated(n int) {
	w.Helper()
	if got := w.cloud.Created(); got != n {
		w.Fatalf("the cloud has made %d machines, want %d", got, n)
	}
}

func (w *world) wantIDs(what string, got, want []string) {
	w.Helper()
	if !slices.Equal(got, want) {
		w.Fatalf("%s are %q, want %q", what, got, want)
	}
}

// wantClass checks an error as the broker reads it.
func (w *world) wantClass(what string, err error, want providers.Class) {
	w.Helper()
	e, ok := err.(*providers.Error) //nolint:errorlint // The contract is this type, not one that wraps it.
	if !ok || e == nil || e.Class != want || e.Error() == "" {
		w.Fatalf("%s gave %s, want an error of class %s", what, describe(err), want)
	}
}

func describe(err error) string {
	if e := providers.AsError(err); e != nil {
		return fmt.Sprintf("%T %q, of class %s", err, e, e.Class)
	}
	return "no error"
}

// ids are sorted, and an instance that is there twice shows twice.
func ids(instances []providers.Instance) []string {
	var list []string
	for _, i := range instances {
		list = append(list, i.ID)
	}
	slices.Sort(list)
	return list
}

func inState(instances []providers.Instance, state providers.State) []providers.Instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i providers.Instance) bool { return i.State != state })
}

func find(instances []providers.Instance, id string) (providers.Instance, bool) {
	if n := slices.IndexFunc(instances, func(i providers.Instance) bool { return i.ID == id }); n >= 0 {
		return instances[n], true
	}
	return providers.Instance{}, false
}
