package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Phase is how far a launch has got.
type Phase string

// The phases. A launch may skip any but the first and the last.
const (
	// Asked is stored before the call, so after a restart its outcome is unknown.
	Asked Phase = "asked"
	// Pending means that the cloud is making the instances.
	Pending Phase = "pending"
	// Awaited means that it has made them, and does not list them all yet.
	Awaited Phase = "awaited"
	// Settled means that no more will come.
	Settled Phase = "settled"
)

// Launch is the record of one call for instances, with its exact parameters.
// It is kept until it is settled and its hosts have shown what it was worth.
type Launch struct {
	Token      string `json:"token"`
	Cluster    string `json:"cluster"`
	Owner      string `json:"owner"`
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId"`
	Version    string `json:"version"`
	Account    string `json:"account"`

	// Count, Min and Expect are in hosts, or in slots for a weighted template.
	Count   int              `json:"count"`
	Min     int              `json:"min"`
	Pools   []templates.Pool `json:"pools"`
	OneZone bool             `json:"oneZone,omitempty"`
	Price   *float64         `json:"price,omitempty"`
	// Request is the ID of the request that it serves, if any.
	Request   string    `json:"request,omitempty"`
	CreatedAt time.Time `json:"createdAt"`

	Phase  Phase  `json:"phase"`
	Handle string `json:"handle,omitempty"`
	// Expect is Count, until the cloud says that it made fewer.
	Expect int `json:"expect"`
	// Abandoned says that it no longer covers demand and is not repeated. It
	// counts against every limit until it is settled.
	Abandoned bool `json:"abandoned,omitempty"`
	// CutShort is the class and code of the refusal, if any, that left it with too few.
	CutShort string `json:"cutShort,omitempty"`
	// Judged says that it has counted as a success or a failure.
	Judged bool `json:"judged,omitempty"`
}

// launch is a record with what is known of it in this run.
type launch struct {
	Launch
	cloud    *cloud
	template *version
	hosts    []*host
	dirty    bool

	calling bool
	calls   int
	// failures counts the calls in a row that made no headway.
	failures int
	// doubt says that some call's outcome is unknown.
	doubt bool
	// calledAt and calledIn are the time, and the snapshot under way, when it
	// was last heard of.
	calledAt time.Time
	calledIn int
	retryAt  time.Time
	// waitingSince is when the wait for an outcome began. It is zero while the
	// launch is known to be merely throttled.
	waitingSince time.Time
	stocked      roomNumber
	// wanted is how many of its hosts the last plan had work for.
	wanted int
}

// Order is a plan's decision to buy hosts.
type Order struct {
	// Template is a place in Stock.Templates.
	Template int
	Account  string
	// Hosts is how many of the template's own shape, and Min the fewest of use.
	Hosts, Min int
	Pools      []templates.Pool
	// OneZone says that a job needs several of them together.
	OneZone bool
	Price   *float64
	// Request is the ID of the request that it serves, if any.
	Request string
}

// buy turns an order into launches, each as large as the provider allows.
func (f *Fleet) buy(o Order) {
	v := f.templates.ranked[o.Template]
	f.use(v)
	limit := f.cloud(v.Provider).traits.MaxLaunch
	for left, least := o.Hosts, max(o.Min, 1); left > 0; least = 1 {
		n := left
		if limit > 0 {
			n = min(n, max(limit, least))
		}
		left -= n
		l := &launch{wanted: n, Launch: Launch{
			Token: f.token(), Cluster: f.cfg.Cluster, Owner: f.id.Owner,
			Provider: v.Provider, TemplateID: v.ID, Version: v.id, Account: o.Account,
			Count: n * v.unit(), Min: 1, Expect: n * v.unit(),
			Pools: o.Pools, OneZone: o.OneZone, Price: o.Price, Request: o.Request,
			CreatedAt: f.now, Phase: Asked,
		}}
		if o.OneZone {
			l.Min = least * v.unit()
		}
		f.addLaunch(l)
		f.touchLaunch(l)
	}
	f.adjustRequest(o.Request, -o.Hosts)
}

// unit is how much of a launch's Count one host of the template's shape is.
func (v *version) unit() int {
	if v.Weighted {
		return max(v.Shape.Slots, 1)
	}
	return 1
}

// token makes a UUID that no other launch has.
func (f *Fleet) token() string {
	f.tokens++
	b := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", f.id.Owner, f.id.Seed, f.tokens))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[0:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (f *Fleet) addLaunch(l *launch) {
	l.cloud, l.template = f.cloud(l.Provider), f.templates.versions[l.Version]
	if l.template == nil {
		// Its template's record is lost. The launch can still be settled by its tag.
		l.template = &version{id: l.Version, rank: -1, Template: &templates.Template{Provider: l.Provider, ID: l.TemplateID}}
		l.Abandoned = true
	}
	f.launches = append(f.launches, l)
	f.byToken[l.Token] = l
}

// resumeLaunches gives up on those that ran out of time while the daemon was
// down. That says nothing against their templates.
func (f *Fleet) resumeLaunches() {
	for _, l := range f.launches {
		if l.Phase != Settled && !l.Abandoned && f.now.Sub(l.CreatedAt) >= l.cloud.patience() {
			l.Abandoned = true
			f.touchLaunch(l)
		}
		l.calledAt = f.now
		if l.Abandoned && f.id.Unscheduled {
			// A plug-in's process is too brief to wait anything out by itself.
			l.calledAt = earlier(f.now, l.CreatedAt.Add(l.cloud.patience()))
		}
	}
}

// outstanding is how much of the launch is still to come, as Count counts.
func (l *launch) outstanding() int {
	if l.Phase == Settled {
		return 0
	}
	return max(l.Expect-l.made(), 0)
}

func (l *launch) made() int {
	if !l.template.Weighted {
		return len(l.hosts)
	}
	slots := 0
	for _, h := range l.hosts {
		slots += h.Shape.Slots
	}
	return slots
}

// coming is outstanding, in hosts of the template's own shape.
func (l *launch) coming() int {
	unit := l.template.unit()
	return (l.outstanding() + unit - 1) / unit
}

func (l *launch) ownership() providers.Ownership {
	return providers.Ownership{
		Cluster: l.Cluster, Provider: l.Provider, Template: l.TemplateID, Account: l.Account, Launch: l.Token, Owner: l.Owner,
	}
}

func (l *launch) request() providers.Launch {
	r := providers.Launch{
		Ownership: l.ownership(), Template: l.template.Template,
		Count: l.Count, Min: l.Min, Pools: l.Pools, OneZone: l.OneZone, Handle: l.Handle,
	}
	for _, h := range l.hosts {
		r.Made = append(r.Made, h.Instance)
	}
	return r
}

func (f *Fleet) settle(l *launch) {
	if l.Phase == Settled {
		return
	}
	f.adjustRequest(l.Request, max(l.Count-l.made(), 0)/l.template.unit())
	l.Phase = Settled
	f.touchLaunch(l)
}
