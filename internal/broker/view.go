package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/fleet"
	"github.com/ebroker-project/ebroker/internal/plan"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/mqtt"
	"github.com/ebroker-project/ebroker/templates"
)

// view is all that readers see: the state after one committed step.
type view struct {
	*fleet.View
	plan *plan.Plan
}

func (b *Broker) current(ctx context.Context) (*view, error) {
	select {
	case <-b.ready:
		return b.view.Load(), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the daemon is still starting: %w", ctx.Err())
	}
}

// Info says what the broker serves and where it publishes.
func (b *Broker) Info(ctx context.Context) (api.Info, error) {
	v, err := b.current(ctx)
	if err != nil {
		return api.Info{}, err
	}
	info := api.Info{Cluster: v.Config.Cluster, Brokers: v.Config.MQTT.Brokers}
	for _, c := range v.Clouds {
		info.Providers = append(info.Providers, c.Name)
	}
	return info, nil
}

// View gives the connector's state.
func (b *Broker) View(ctx context.Context) (api.View, error) {
	v, err := b.current(ctx)
	if err != nil {
		return api.View{}, err
	}
	return api.View{
		Paused: v.paused(), Observation: reading(v.Observed),
		Providers: v.providers(), Templates: v.templates(), Policies: v.policies(), Instances: v.borrowed(),
	}, nil
}

// Errors gives the newest errors of each provider.
func (b *Broker) Errors(ctx context.Context) ([]mqtt.Error, error) {
	v, err := b.current(ctx)
	if err != nil {
		return nil, err
	}
	if e := b.outage.Load(); e != nil {
		return append(slices.Clip(v.Errors), *e), nil
	}
	return v.Errors, nil
}

// Hosts gives the cluster's hosts, borrowed or not.
func (b *Broker) Hosts(ctx context.Context) (api.Hosts, error) {
	v, err := b.current(ctx)
	if err != nil {
		return api.Hosts{}, err
	}
	return api.Hosts{Borrowed: v.borrowed(), Static: v.static()}, nil
}

// Why says why a pending job has no host.
func (b *Broker) Why(ctx context.Context, job string) (api.Why, error) {
	v, err := b.current(ctx)
	switch {
	case err != nil:
		return api.Why{}, err
	case v.Observed.Failure != "":
		return api.Why{Job: job, Reasons: []api.Reason{{Reason: "the scheduler cannot be observed: " + v.Observed.Failure}}}, nil
	case v.Observation == nil:
		return api.Why{}, errors.New("the scheduler has not been observed yet")
	}
	reasons, pending := v.plan.Why(job)
	if !pending {
		return api.Why{}, fmt.Errorf("job %s was not pending at the last observation, %s ago", job, time.Since(v.Observed.At).Round(time.Second))
	}
	why := api.Why{Job: job}
	for _, r := range reasons {
		reason := api.Reason{Reason: r.Text, RetryAt: orNil(r.RetryAt)}
		if r.Template != nil {
			reason.Provider, reason.TemplateID = r.Template.Provider, r.Template.ID
		}
		why.Reasons = append(why.Reasons, reason)
	}
	return why, nil
}

func (v *view) paused() api.Paused {
	return api.Paused{Launches: v.LaunchesPaused, Returns: v.ReturnsPaused}
}

func (v *view) providers() (list []api.Provider) {
	for _, c := range v.Clouds {
		p := api.Provider{Name: c.Name, Type: c.Type, Retired: c.Retired, Snapshot: reading(c.Reading)}
		for _, h := range v.Holds {
			if h.Provider == c.Name && h.Pool != (templates.Pool{}) {
				p.Avoided = append(p.Avoided, api.AvoidedPool{Pool: h.Pool, Class: h.Class, Because: h.Because, Until: orNil(h.Until)})
			}
		}
		for _, in := range c.Strays {
			p.Strays = append(p.Strays, api.Stray{
				InstanceID: in.ID, Owner: in.Ownership.Owner, Name: in.Name, Address: in.Address,
				TemplateID: in.Ownership.Template, ProviderStatus: in.Status, LaunchedAt: in.LaunchedAt,
			})
		}
		list = append(list, p)
	}
	return list
}

func (v *view) templates() (list []api.Template) {
	for _, s := range v.plan.Standings() {
		t := api.Template{
			Provider: s.Template.Provider, TemplateID: s.Template.ID, Priority: s.Template.Priority, MaxNumber: s.Template.MaxNumber,
			Target: s.Requested + s.Allocated, Requested: s.Requested, Allocated: s.Allocated,
			Available: s.Available, AvailableBecause: s.Bound, HeldBecause: s.Closed,
		}
		if s.Hold != nil && s.Template.Unusable == "" {
			t.HeldUntil, t.HeldBecause = orNil(s.Hold.Until), s.Hold.Because
		}
		list = append(list, t)
	}
	return list
}

func (v *view) policies() (list []api.Policy) {
	consumers := func(c config.Consumers) api.Consumers { return api.Consumers{Names: c.Names, Each: c.Each} }
	for i, hosts := range v.plan.PolicyHosts() {
		p := &v.Config.Policies[i]
		list = append(list, api.Policy{
			Name: p.Name, Accounts: consumers(p.Accounts), Templates: consumers(p.Templates), Providers: consumers(p.Providers),
			MaxNumber: p.MaxNumber, StepHosts: p.StepHosts, StepSeconds: p.StepTime.Seconds(), Hosts: hosts,
		})
	}
	return list
}

func (v *view) borrowed() []api.Host {
	now := time.Now()
	list := make([]api.Host, 0, len(v.Hosts))
	for _, h := range v.Hosts {
		host := api.Host{Host: payload(h.Host), Load: load(h.Entry), Outdated: h.Outdated}
		if h.KeepUntil.After(now) {
			host.KeptUntil = orNil(h.KeepUntil)
		}
		list = append(list, host)
	}
	for _, l := range v.Launches {
		host := mqtt.Host{Provider: l.Provider, TemplateID: l.TemplateID, Account: l.Account, State: string(fleet.Launching), UpdatedAt: l.Since.UTC()}
		if l.Unknown {
			host.Reason = "the outcome of its launch is not known"
		}
		list = append(list, slices.Repeat([]api.Host{{Host: host}}, l.Hosts)...)
	}
	return list
}

func (v *view) static() (list []api.StaticHost) {
	if v.Observation == nil {
		return nil
	}
	ours := make(map[*scheduler.Host]bool, len(v.Hosts))
	for _, h := range v.Hosts {
		ours[h.Entry] = true
	}
	for i := range v.Observation.Hosts {
		if e := &v.Observation.Hosts[i]; !ours[e] {
			list = append(list, api.StaticHost{Name: cmp.Or(e.Name, e.Address), Load: load(e)})
		}
	}
	return list
}

func load(e *scheduler.Host) api.Load {
	if e == nil {
		return api.Load{}
	}
	return api.Load{Status: string(e.Status), Detail: e.Detail, Slots: e.Slots, UsedSlots: e.UsedSlots, Jobs: e.Jobs}
}

func reading(r fleet.Reading) api.Reading { return api.Reading{At: orNil(r.At), Failure: r.Failure} }

func orNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
