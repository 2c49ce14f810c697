package providertest

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/providers/aws"
	"github.com/ebroker-project/ebroker/templates"
)

// The suite is tested by spoiling a provider that passes it, one way at a time.

// flaw changes what goes to a provider, or what comes back. Any part may be nil.
type flaw struct {
	traits    *providers.Traits
	request   func(*providers.Launch)
	launch    func(call func() error) error
	snapshot  func(providers.Query, *providers.Snapshot, *error)
	terminate func([]providers.Instance) []providers.Instance
	refusals  func([]*providers.Error) []*providers.Error
}

type flawedSettings struct {
	providers.Settings
	flaw
}

func (s flawedSettings) Open(o providers.Options) (providers.Provider, error) {
	p, err := s.Settings.Open(o)
	return flawed{p, s.flaw}, err
}

type flawed struct {
	providers.Provider
	flaw
}

func (p flawed) Traits() providers.Traits {
	if p.traits != nil {
		return *p.traits
	}
	return p.Provider.Traits()
}

func (p flawed) Launch(ctx context.Context, l providers.Launch) (result providers.Launched, err error) {
	if p.request != nil {
		p.request(&l)
	}
	call := func() error {
		result, err = p.Provider.Launch(ctx, l)
		return err
	}
	if p.launch != nil {
		err = p.launch(call)
	} else {
		err = call()
	}
	return result, err
}

func (p flawed) Snapshot(ctx context.Context, q providers.Query) (providers.Snapshot, error) {
	s, err := p.Provider.Snapshot(ctx, q)
	if p.snapshot != nil {
		p.snapshot(q, &s, &err)
	}
	return s, err
}

func (p flawed) Terminate(ctx context.Context, instances []providers.Instance) []*providers.Error {
	if p.terminate != nil {
		instances = p.terminate(instances)
	}
	errs := p.Provider.Terminate(ctx, instances)
	if p.refusals != nil {
		errs = p.refusals(errs)
	}
	return errs
}

type strictReporter struct{ testing.TB }

func (r strictReporter) Warnf(string, string, ...any)            {}
func (r strictReporter) Errorf(_, format string, args ...any)    { r.Fatalf(format, args...) }
func (r strictReporter) Unusablef(_, format string, args ...any) { r.Fatalf(format, args...) }
func (r strictReporter) In(string, int) providers.Reporter       { return r }

func (f flaw) subject() Subject {
	return Subject{Notice: 2 * time.Minute, RefusesBelowMin: true, Connect: func(t testing.TB, cloud *sim.Cloud, network *sim.Network) Site {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		network.Handle("ec2.test", ec2.New(cloud))
		site, settings := providers.Site{Cluster: "lab", ConfDir: t.TempDir()}, aws.Driver.NewSettings()
		keys, err := ec2.Config("http://ec2.test", site.ConfDir)
		must(err)
		config, err := json.Marshal(keys)
		must(err)
		must(json.Unmarshal(config, settings))
		settings.Resolve(site, strictReporter{t})
		template := func(more string) *templates.Template {
			made, spec := &templates.Template{ID: "small", Shape: templates.Shape{Slots: 2}}, settings.NewSpec()
			must(json.Unmarshal([]byte(`{"imageId": "ami-1", "vmType": "m5.large", "subnetId": "subnet-a"`+more+"}"), spec))
			spec.Resolve(made, site, strictReporter{t})
			made.Spec, err = json.Marshal(spec)
			must(err)
			return made
		}
		return Site{Settings: flawedSettings{settings, f}, OnDemand: template(""), Spot: template(`, "spotPrice": 0.5`)}
	}}
}

// verdict keeps a scenario's failures to itself.
type verdict struct {
	testing.TB
	failures strings.Builder
}

func (v *verdict) Error(args ...any)                 { fmt.Fprintln(&v.failures, args...) }
func (v *verdict) Errorf(format string, args ...any) { v.Error(fmt.Sprintf(format, args...)) }
func (v *verdict) Fatal(args ...any)                 { v.Error(args...); runtime.Goexit() }
func (v *verdict) Fatalf(format string, args ...any) { v.Fatal(fmt.Sprintf(format, args...)) }

func each(change func(*providers.Instance)) flaw {
	return flaw{snapshot: func(_ providers.Query, s *providers.Snapshot, _ *error) {
		for i := range s.Instances {
			change(&s.Instances[i])
		}
	}}
}

func failures(change func(*providers.Error)) flaw {
	return flaw{launch: func(call func() error) error {
		err := call()
		if err != nil {
			change(providers.AsError(err))
		}
		return err
	}}
}

func TestSuiteFindsFlaws(t *testing.T) {
	tokens := 0
	freshToken := flaw{request: func(l *providers.Launch) { tokens++; l.Ownership.Launch += fmt.Sprint(tokens) }}
	for _, c := range []struct {
		scenario string
		flaw     flaw
		want     string
	}{
		{"life cycle", each(func(i *providers.Instance) { i.State = providers.Running }), "said to run while they are starting"},
		{"boot script", flaw{request: func(l *providers.Launch) { l.Template = &templates.Template{Spec: l.Template.Spec} }}, "user data"},
		{"partial launch", flaw{request: func(l *providers.Launch) { l.Min = l.Count }}, "want the 6"},
		{"below the minimum", flaw{request: func(l *providers.Launch) { l.Min = 1 }}, "gave no reason"},
		{"lost reply, repeated", freshToken, "0 of 3 instances run"},
		{"late visibility", freshToken, "made 6 machines"},
		{"repeat from another process", freshToken, "instances run"},
		{"lost reply, found by its tag", failures(func(e *providers.Error) { e.Class = providers.Capacity }), "class transient"},
		{"full subnet", failures(func(e *providers.Error) { e.Pool.Location = "elsewhere" }), "covers none"},
		{"auth error of a launch", failures(func(e *providers.Error) { e.Pool = templates.Pool{} }), "names no pool"},
		{"one market sold out", failures(func(e *providers.Error) { e.Pool.Market = "" }), "covers on-demand"},
		{"quota used up", failures(func(e *providers.Error) { e.Code = "" }), "lacks the cloud's code"},
		{"transient error of a launch", flaw{launch: func(call func() error) error { _ = call(); return call() }}, "sent 2 times"},
		{"cloud that hangs", flaw{launch: func(call func() error) error { defer time.Sleep(time.Second); return call() }}, "Launch took 8s"},
		{"failed page", flaw{snapshot: func(_ providers.Query, _ *providers.Snapshot, err *error) { *err = nil }}, "gave no error"},
		{"deleted instance", flaw{snapshot: func(_ providers.Query, s *providers.Snapshot, _ *error) { s.Missing = nil }}, "neither listed as gone nor missing"},
		{"failed look-up", flaw{snapshot: func(q providers.Query, s *providers.Snapshot, _ *error) { s.Missing = expectedIDs(q) }}, "failed look-up"},
		{"spot notice", each(func(i *providers.Instance) { i.ReclaimAt = time.Time{} }), "under notice"},
		{"pre-emption without notice", each(func(i *providers.Instance) { i.Fault = nil }), "class reclaimed"},
		{"maintenance", each(func(i *providers.Instance) { i.Ailing = "" }), "alive and ailing"},
		{"foreign instances", each(func(i *providers.Instance) { i.Ownership.Owner = "owner-1" }), "both belong"},
		{"awkward names", each(func(i *providers.Instance) { i.Ownership.Account = strings.ToLower(i.Ownership.Account) }), "ownership came back"},
		{"unknown ID in a return", flaw{terminate: func(all []providers.Instance) []providers.Instance { return all[:1] }}, "the machines that run"},
		{"return that partly fails", flaw{refusals: func([]*providers.Error) []*providers.Error { return nil }}, "said to have failed"},
		{"one zone", flaw{terminate: func(all []providers.Instance) []providers.Instance { return all[1:] }}, "is left behind"},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v := &verdict{TB: t}
				sc := scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.name == c.scenario })]
				var playing sync.WaitGroup
				playing.Go(func() { sc.run(v, c.flaw.subject()) })
				playing.Wait()
				if got := v.failures.String(); !strings.Contains(got, c.want) {
					t.Errorf("the scenario found %q, want %q", got, c.want)
				}
			})
		})
	}
}

// One that cannot list shows only what it is asked about, and promises no more.
func TestProviderWithoutTraitsPasses(t *testing.T) {
	Run(t, flaw{traits: &providers.Traits{}, snapshot: func(q providers.Query, s *providers.Snapshot, _ *error) {
		s.Instances = slices.DeleteFunc(s.Instances, func(i providers.Instance) bool { return !slices.Contains(expectedIDs(q), i.ID) })
	}}.subject())
}

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		pace pace
		met  bool
	}{
		{pace{took: 115 * time.Second, floor: 100 * time.Second, calls: 101, throttled: 1}, true},
		{pace{took: 116 * time.Second, floor: 100 * time.Second, calls: 101}, false},
		{pace{took: 5 * time.Second, calls: 100, throttled: 1}, false},
	} {
		if err := c.pace.check(); (err == nil) != c.met {
			t.Errorf("%+v gave %v", c.pace, err)
		}
	}
}

func expectedIDs(q providers.Query) (list []string) {
	for _, in := range q.Expected {
		list = append(list, in.ID)
	}
	return list
}
