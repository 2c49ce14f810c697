// Package brokertest runs a real broker in a world that is plain and fast, for
// tests of what shows it. It works in real time and under testing/synctest.
package brokertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/templates"
)

// Rig is a broker with its world.
type Rig struct {
	*broker.Broker
	// Config may be changed until the broker is made.
	Config *config.Config
	// Standby, if set, has the broker stand by for a leader of that name.
	Standby string

	t    testing.TB
	stop func()

	mu    sync.Mutex
	world World
	cloud cloud
	disk  disk
}

// New returns a rig with no broker yet. Its one provider, "cloud", has the
// templates "small" and "large", which cost 0.5 and 2 an hour.
func New(t testing.TB) *Rig {
	r := &Rig{t: t, stop: func() {}, Config: &config.Config{
		Cluster: "lab", Scheduler: config.Scheduler{Kind: config.Script}, MQTT: config.MQTT{ErrorLimit: 10},
		Providers: []*config.Provider{{Name: "cloud", Type: "plain", Settings: settings{}, HostTimeout: 10 * time.Minute}},
		Templates: []*templates.Template{Template("small", 4, 0.5), Template("large", 16, 2)},
		Queues:    []config.Queue{{Name: "local"}}, OtherQueues: &config.Queue{Hosts: []string{"all"}},
		Timing: config.Timing{
			Query: 30 * time.Second, Update: 5 * time.Second, RequestDelay: 10 * time.Minute, CleanDelay: time.Hour, Dispatch: 24 * time.Hour,
		},
	}}
	r.Config.Templates[0].Priority = 1
	r.cloud, r.disk.rig = cloud{rig: r, closed: map[string]bool{}}, r
	t.Cleanup(func() { r.stop() })
	return r
}

// Template is one of the provider's, with a maxNumber of 10.
func Template(id string, slots int, price float64) *templates.Template {
	return &templates.Template{
		Provider: "cloud", ID: id, MaxNumber: 10, Price: &price, Shape: templates.Shape{Slots: slots}, Pools: []templates.Pool{{Type: id}},
	}
}

// Hold stores holds for the first broker to find.
func (r *Rig) Hold(holds ...fleet.Hold) {
	r.t.Helper()
	s, err := store.Open(r.t.Context(), &r.disk, owner)
	r.must(err)
	r.must(s.Commit(r.t.Context(), fleet.Changes{Put: fleet.Records{Holds: holds}}))
}

// Make stops any broker, and makes another on the same store.
func (r *Rig) Make() *broker.Broker {
	r.t.Helper()
	r.stop()
	o := broker.Options{Config: r.Config, Site: site{r}, Log: slog.New(slog.DiscardHandler)}
	var err error
	if r.Standby != "" {
		o.Election = lostElection(r.Standby)
	} else {
		o.Store, err = store.Open(r.t.Context(), &r.disk, owner)
		r.must(err)
	}
	r.Broker, err = broker.New(o)
	r.must(err)
	return r.Broker
}

// Start runs the broker until the test ends.
func (r *Rig) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			r.t.Error(err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
	<-r.Ready()
}

// Change alters the world. The broker learns of it in its own time.
func (r *Rig) Change(alter func(*World)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alter(&r.world)
}

// Order steers the broker.
func (r *Rig) Order(s api.Steering) {
	r.t.Helper()
	_, err := r.Steer(r.t.Context(), s)
	r.must(err)
}

// Borrow asks for hosts that no job needs.
func (r *Rig) Borrow(template string, hosts int) {
	r.t.Helper()
	r.Order(api.Steering{Verb: api.Request, Template: template, Count: hosts})
}

// Cycle has a watched broker observe, take a snapshot and act on both.
func (r *Rig) Cycle() broker.Sight {
	r.t.Helper()
	began := time.Now()
	r.Order(api.Steering{Verb: api.Poll})
	for ; time.Since(began) < 5*time.Minute; time.Sleep(time.Millisecond) {
		s, err := r.Look(r.t.Context())
		r.must(err)
		if !s.Observed.At.Before(began) && !s.Clouds[0].At.Before(began) {
			return s
		}
	}
	r.t.Fatal("the cycle does not end")
	return broker.Sight{}
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

type lostElection string

func (lostElection) Campaign(ctx context.Context) (broker.Victory, error) {
	<-ctx.Done()
	return broker.Victory{}, ctx.Err()
}

func (lostElection) InLine() bool { return true }

func (e lostElection) Leader(context.Context) (string, error) { return string(e), nil }
