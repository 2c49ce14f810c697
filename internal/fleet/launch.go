package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// longestPending is how long a cloud may say that a launch is still under way.
const longestPending = time.Hour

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
	stocked      bool // it is a room of the last Stock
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

// callLaunches makes the first call of each new launch, and repeats those that
// were throttled or left in doubt.
func (f *Fleet) callLaunches(calls *Calls) {
	for _, l := range f.launches {
		if l.Phase == Asked && !l.calling && (l.calls == 0 || f.mayRepeat(l)) {
			l.calling = true
			l.calls++
			if l.waitingSince.IsZero() {
				l.waitingSince = f.now
			}
			calls.Launch = append(calls.Launch, l.request())
		}
		if l.Phase != Settled && !l.Abandoned && !l.waitingSince.IsZero() {
			f.due(l.waitingSince.Add(l.cloud.patience()))
		}
	}
}

func (f *Fleet) mayRepeat(l *launch) bool {
	if l.Abandoned || f.control.LaunchesPaused || !f.due(l.retryAt) {
		return false
	}
	if l.Request == "" && (!f.cluster.healthy || l.wanted == 0) {
		return false
	}
	if !l.doubt {
		return true
	}
	// Look for its tag first: that settles it without trusting the token.
	c := l.cloud
	return c.traits.Repeatable && c.read > 0 && (c.read > l.calledIn || !c.healthy) && f.holdOn(c, providers.Auth) == nil
}

// Launched takes the answer to a launch call.
func (f *Fleet) Launched(token string, result providers.Launched, err error) {
	l := f.byToken[token]
	if l == nil {
		return
	}
	before := len(l.hosts)
	l.calling, l.calledAt, l.calledIn = false, f.now, l.cloud.begun
	l.cloud.changedAt = f.now
	if result.Handle != "" && result.Handle != l.Handle {
		l.Handle = result.Handle
		f.touchLaunch(l)
	}
	for _, in := range result.Instances {
		f.receive(l, in)
	}
	if l.failures++; len(l.hosts) > before {
		l.failures = 0
	}
	e := providers.AsError(err)
	if e == nil && (result.Pending || len(result.Instances) > 0) {
		f.clearStrikes(l.Provider, "")
	}
	f.shortfall(l, result.Errors, e != nil || result.Pending)

	switch {
	case e != nil && (e.Class == providers.Throttle || e.Class == providers.Transient):
		f.postpone(l, e)
	case e != nil && e.Class == providers.Auth && l.doubt:
		// This refusal says nothing about the call that went before it.
		f.refuse(l.template, l.Pools, l.CreatedAt, e)
		l.Abandoned = true
		f.touchLaunch(l)
	case e != nil:
		f.refuse(l.template, l.Pools, l.CreatedAt, e)
		f.settle(l)
	case result.Pending && l.Phase == Asked:
		l.Phase, l.doubt = Pending, false
		f.touchLaunch(l)
	default:
		f.settle(l)
	}
}

// shortfall acts on the reasons for which a launch made too few instances. If
// it made none, and no reason stops it from being made again, its template is
// held, unless more is yet to be heard.
func (f *Fleet) shortfall(l *launch, reasons []*providers.Error, more bool) {
	refused := false
	for _, e := range reasons {
		if e.Class == providers.Throttle || e.Class == providers.Transient {
			f.report(l.Provider, l.TemplateID, e, time.Time{})
			continue
		}
		refused = true
		f.refuse(l.template, l.Pools, l.CreatedAt, e)
	}
	if more || refused || len(l.hosts) > 0 {
		return
	}
	if len(reasons) > 0 {
		// A passing fault: pause only long enough not to spin.
		f.hold(Hold{
			Provider: l.Provider, TemplateID: l.TemplateID, Version: l.Version, Class: providers.Transient,
			Because: because(reasons[0]), Until: f.now.Add(min(f.delay(), max(reasons[0].RetryAfter, 10*time.Second))),
		})
		return
	}
	f.refuse(l.template, l.Pools, l.CreatedAt, &providers.Error{
		Class: providers.Capacity, Code: "NothingLaunched", Message: "the cloud accepted the launch, made no instance and gave no reason",
	})
}

// postpone arranges for the same call to be made again.
func (f *Fleet) postpone(l *launch, e *providers.Error) {
	wait := e.RetryAfter
	if wait <= 0 {
		wait = backoff(l.failures, 250*time.Millisecond, 30*time.Second)
	}
	l.retryAt = f.now.Add(wait)
	if e.Class == providers.Transient {
		l.doubt, l.cloud.soon = true, true
	} else if !l.doubt {
		l.waitingSince = time.Time{}
	}
	f.report(l.Provider, l.TemplateID, e, l.retryAt)
	f.stale = true
}

// expireLaunch keeps a launch that is going nowhere from covering its demand.
func (f *Fleet) expireLaunch(l *launch) {
	switch {
	case l.Phase == Settled || l.Abandoned:
	case l.throttled():
		if f.held(l) || !f.templates.isCurrent(l.template) {
			f.settle(l)
		}
	case !l.waitingSince.IsZero() && f.now.Sub(l.waitingSince) >= l.cloud.patience():
		l.Abandoned = true
		f.touchLaunch(l)
		if l.wanted > 0 || l.calling {
			f.refuse(l.template, nil, l.CreatedAt, &providers.Error{
				Class: providers.Transient, Code: "LaunchUnanswered",
				Message: fmt.Sprintf("launch %s has had no outcome for %s; its jobs are served elsewhere, and it counts against limits until it is settled",
					l.Token, l.cloud.patience()),
			})
		}
	}
}

// throttled says that the rest of the launch is known not to have been made,
// so that it can be dropped.
func (l *launch) throttled() bool { return l.Phase == Asked && l.calls > 0 && !l.calling && !l.doubt }

// dropUnwanted settles the throttled launches that are due and have lost some
// of their demand. What is left of it is planned afresh.
func (f *Fleet) dropUnwanted() {
	for _, l := range f.launches {
		if l.throttled() && l.Request == "" && l.wanted < l.coming() && !f.now.Before(l.retryAt) {
			f.settle(l)
		}
	}
}

// settleBySnapshot closes the launches on which a snapshot has the last word.
func (f *Fleet) settleBySnapshot(c *cloud, finished []providers.Finished) {
	for _, end := range finished {
		if l := f.byToken[end.Token]; l != nil && l.Phase == Pending {
			l.Phase, l.Expect, l.calledAt = Awaited, end.Made*l.template.unit(), f.now
			f.touchLaunch(l)
			f.shortfall(l, end.Errors, end.Made > 0)
		}
	}
	for _, l := range f.launches {
		if l.cloud != c || l.Phase == Settled || l.calling || l.calls == 0 {
			continue
		}
		silence := c.readAt.Sub(l.calledAt)
		switch {
		case l.Phase == Pending:
			// Instances that are listed may yet be rolled back, so wait for the verdict.
			if silence >= longestPending {
				f.settle(l)
			}
		case l.outstanding() == 0:
			f.settle(l)
		case silence >= providers.VisibilityLag && !l.throttled():
			f.settle(l)
		}
	}
}

// pending are a provider's launches that a snapshot is to ask about.
func (f *Fleet) pending(c *cloud) (list []providers.Launch) {
	for _, l := range f.launches {
		if l.cloud == c && l.Phase == Pending {
			list = append(list, l.request())
		}
	}
	return list
}
