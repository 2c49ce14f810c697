package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/providers"
)

// Provider is the record from which a provider can be opened after it has left
// the configuration. It holds no secret, and is kept until its last host is done.
type Provider struct {
	Name          string          `json:"name"`
	Type          string          `json:"type"`
	Settings      json.RawMessage `json:"settings"`
	HostTimeout   time.Duration   `json:"hostTimeout"`
	BillingPeriod time.Duration   `json:"billingPeriod,omitempty"`
	Hooks         config.Hooks    `json:"hooks,omitzero"`
	// Scope is the region or project in which its instances are found.
	Scope string `json:"scope,omitempty"`
	// Proxy has had its passwords removed.
	Proxy config.Proxy `json:"proxy,omitzero"`
}

// Opened is a provider that is ready for calls.
type Opened struct {
	Provider
	Traits providers.Traits
}

// cloud is a provider with what is known of it in this run.
type cloud struct {
	Provider
	traits providers.Traits
	// retired says that the configuration no longer has it.
	retired bool
	// hosts are by instance ID.
	hosts map[string]*host

	reading
	// changedAt is when one of its hosts or launches last moved on.
	changedAt time.Time
	// answeredAt is when a launch last had an outcome.
	answeredAt time.Time
	// proven says that it has listed a host of ours since it was configured,
	// and so looks at the right account.
	proven bool
	link   link
	// alarmed says that the last snapshot showed many hosts lost, and was not believed.
	alarmed bool
	// expected are the hosts that the snapshot under way was asked about.
	expected int
	// throttled says that the last snapshot failed for its rate.
	throttled bool
	failure   string
	strays    []providers.Instance

	// surveyAt is when the templates' offers are next due, and surveying says
	// that the snapshot under way asks for them.
	surveyAt  time.Time
	surveying bool
	offers    map[string]Offer
	offersErr string
}

// reading is the progress of the snapshots of a cloud, or of the observations.
// They are numbered from 1, because whether one began after some event must
// not depend on a clock.
type reading struct {
	begun    int // the last begun
	read     int // the last that succeeded
	inFlight bool
	// healthy says that the last to end succeeded.
	healthy  bool
	failures int
	// soon asks for the next without waiting for the interval.
	soon             bool
	beganAt, endedAt time.Time
	// readAt is when the last that succeeded began.
	readAt  time.Time
	retryAt time.Time
}

func (r *reading) begin(now time.Time) {
	r.begun++
	r.inFlight, r.soon, r.beganAt = true, false, now
}

func (r *reading) end(now time.Time, ok bool) {
	r.inFlight, r.healthy, r.endedAt = false, ok, now
	if ok {
		r.read, r.readAt, r.failures, r.retryAt = r.begun, r.beganAt, 0, time.Time{}
	} else {
		r.failures++
	}
}

func (r *reading) took() time.Duration { return r.endedAt.Sub(r.beganAt) }

// newCloud returns one that is retired until it is configured.
func newCloud(p Provider) *cloud {
	return &cloud{Provider: p, retired: true, hosts: map[string]*host{}}
}

// knownCloud finds a provider by name, or gives nil.
func (f *Fleet) knownCloud(name string) *cloud {
	for _, c := range f.clouds {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// host finds the host of a call that has been answered, unless it is forgotten by now.
func (f *Fleet) host(provider, instanceID string) *host {
	if c := f.knownCloud(provider); c != nil {
		return c.hosts[instanceID]
	}
	return nil
}

// cloud finds a provider by name. One that has a host but no record is made
// up, so that the host is shown and its calls fail aloud.
func (f *Fleet) cloud(name string) *cloud {
	c := f.knownCloud(name)
	if c == nil {
		c = newCloud(Provider{Name: name})
		f.clouds = append(f.clouds, c)
	}
	return c
}

// Start takes the first configuration, with every provider that could be
// opened: the configured ones, and those that only have a record.
func (f *Fleet) Start(cfg *config.Config, opened []Opened) {
	f.configure(cfg, opened)
	f.resumeLaunches()
}

// Reload takes a new configuration and its providers, unless live hosts could
// not be found under it.
func (f *Fleet) Reload(cfg *config.Config, opened []Opened) error {
	var inUse []Provider
	for _, c := range f.clouds {
		if f.inUse(c) {
			inUse = append(inUse, c.Provider)
		}
	}
	if err := CheckScopes(inUse, opened); err != nil {
		return err
	}
	f.configure(cfg, opened)
	return nil
}

// CheckScopes refuses to look elsewhere for the hosts of providers that are in use.
func CheckScopes(inUse []Provider, opened []Opened) (err error) {
	for _, was := range inUse {
		for _, now := range opened {
			if now.Name == was.Name && was.Type != "" && (now.Type != was.Type || now.Scope != was.Scope) {
				err = errors.Join(err, fmt.Errorf("provider %s has hosts in %s %s, and is now configured for %s %s, where they cannot be found; "+
					"give the new one another name", was.Name, was.Type, was.Scope, now.Type, now.Scope))
			}
		}
	}
	return err
}

func (f *Fleet) configure(cfg *config.Config, opened []Opened) {
	reload := f.cfg != nil
	f.cfg, f.stale, f.errors.shown = cfg, true, nil
	f.templates.configure(cfg.Templates)
	f.forgetTemplates()
	for _, c := range f.clouds {
		c.retired = true
	}
	changed := map[string]bool{}
	for _, o := range opened {
		c := f.cloud(o.Name)
		if !c.same(o.Provider) {
			changed[o.Name] = true
			c.Provider = o.Provider
			f.journal.providers = append(f.journal.providers, o.Provider)
		}
		c.traits, c.retired = o.Traits, cfg.Provider(o.Name) == nil
		c.proven, c.soon = false, true
		c.retryAt, c.surveyAt, c.offers, c.offersErr = time.Time{}, time.Time{}, nil, ""
	}
	for _, h := range f.hosts {
		f.stir(h) // its provider may have a new hook
	}
	f.cluster.soon = true
	maps.DeleteFunc(f.permits, func(_ Consumer, p *permit) bool { return p.answered })
	f.pardon(reload, changed)
	f.dropOrphanedRequests()
}

func (p *Provider) same(o Provider) bool {
	return p.Type == o.Type && p.HostTimeout == o.HostTimeout && p.Scope == o.Scope && p.Proxy == o.Proxy &&
		p.BillingPeriod == o.BillingPeriod && p.Hooks == o.Hooks && bytes.Equal(p.Settings, o.Settings)
}

// inUse reports whether a provider has a host or a launch to look after.
func (f *Fleet) inUse(c *cloud) bool {
	for _, h := range c.hosts {
		if h.live() {
			return true
		}
	}
	return slices.ContainsFunc(f.launches, func(l *launch) bool { return l.cloud == c && l.Phase != Settled })
}

// dispensable reports whether a provider has been removed, and has only done
// hosts. It is still read, in case one is listed again, but only until that
// fails: its account may be closed by now, and that is no fault.
func (f *Fleet) dispensable(c *cloud) bool { return c.retired && !f.inUse(c) }

// forgetClouds drops each retired provider that has nothing left to look after.
func (f *Fleet) forgetClouds() {
	f.release(func(h *Hold) bool { return f.dispensable(f.cloud(h.Provider)) })
	f.clouds = slices.DeleteFunc(f.clouds, func(c *cloud) bool {
		if !c.retired || len(c.hosts) > 0 || c.inFlight ||
			slices.ContainsFunc(f.launches, func(l *launch) bool { return l.cloud == c }) {
			return false
		}
		f.clearStrikes(c.Name, "")
		f.journal.drop(ProviderKind, c.Name)
		return true
	})
}

// patience is how long a launch with no outcome covers its demand.
func (c *cloud) patience() time.Duration {
	const unset = 10 * time.Minute
	if c.HostTimeout == 0 {
		return unset
	}
	return c.HostTimeout
}
