package fleet

import (
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// PermitCall asks the site's policy script how many hosts a consumer may buy.
type PermitCall struct {
	Consumer
	Program string
	// Demand is what the plan would buy. The others count what is held: Requested
	// are on their way, Allocated in the cluster, and Reclaimed under notice.
	Demand, Requested, Allocated, Reclaimed int
}

// permit is the script's answer, or the wait for one.
type permit struct {
	answered bool
	// hosts is how many may still be bought.
	hosts int
	// until is set where that is fewer than were asked for. The answer then
	// stands as a limit, so that the rest is sought from other templates.
	until time.Time
}

// Cap is a limit that the policy script has put on a consumer.
type Cap struct {
	Hosts int
	Until time.Time
}

// permitted leaves of some orders what the policy script has allowed, and
// notes what it is still to be asked.
func (f *Fleet) permitted(orders []Order) (allowed []Order) {
	if f.cfg.PolicyScript == "" || f.id.Unscheduled {
		return orders
	}
	clear(f.unpermitted)
	for _, o := range orders {
		t := f.templates.all[o.Template]
		c := Consumer{Provider: t.Provider, TemplateID: t.ID, Account: o.Account}
		p := f.permits[c]
		n := o.Hosts
		if o.Request == "" {
			n = 0
			if p != nil && p.hosts >= o.Min {
				n = min(o.Hosts, p.hosts)
				p.hosts -= n
			}
		}
		if n < o.Hosts {
			f.unpermitted[c] += o.Hosts - n
		}
		o.Hosts = n
		if n > 0 {
			allowed = append(allowed, o)
		}
	}
	for c, p := range f.permits {
		if p.answered && p.until.IsZero() {
			delete(f.permits, c) // it was for this plan alone
		}
	}
	return allowed
}

func (f *Fleet) callPermits(calls *Calls) {
	for _, c := range sortedConsumers(f.unpermitted) {
		if f.permits[c] != nil {
			continue
		}
		f.permits[c] = &permit{}
		call := PermitCall{Consumer: c, Program: f.cfg.PolicyScript, Demand: f.unpermitted[c]}
		for _, h := range f.hosts {
			switch {
			case h.consumer() != c:
			case h.State == Booting:
				call.Requested++
			case h.Cause == Reclaimed && h.live():
				call.Reclaimed++
			case h.State == Allocated || h.State == Draining:
				call.Allocated++
			}
		}
		for _, l := range f.launches {
			if l.consumer() == c {
				call.Requested += l.coming()
			}
		}
		calls.Permit = append(calls.Permit, call)
	}
	clear(f.unpermitted)
	for _, p := range f.permits {
		if !p.until.IsZero() {
			f.due(p.until)
		}
	}
}

// Permitted takes the answer to a permit call. A script that fails allows
// nothing, and what it allows beyond the demand is bought as if requested.
func (f *Fleet) Permitted(call PermitCall, hosts int, err error) {
	p := &permit{answered: true, hosts: max(min(hosts, call.Demand), 0)}
	if err != nil {
		p.hosts = 0
	}
	if p.hosts < call.Demand {
		p.until = f.now.Add(f.cfg.Timing.Query)
	}
	f.permits[call.Consumer], f.stale = p, true
	if err != nil {
		f.report(call.Provider, call.TemplateID, &providers.Error{
			Class: ClassHook, Code: "PolicyScriptFailed", Message: "UserDefinedScriptPath failed, so nothing is bought: " + err.Error(),
		}, p.until)
	} else if hosts > call.Demand {
		f.request(Request{ID: f.token(), Consumer: call.Consumer, Count: hosts - call.Demand, Once: true})
	}
}

func (f *Fleet) expirePermits() {
	for c, p := range f.permits {
		if !p.until.IsZero() && !f.now.Before(p.until) {
			delete(f.permits, c)
			f.stale = true
		}
	}
}

func (f *Fleet) caps() (caps map[Consumer]Cap) {
	for c, p := range f.permits {
		if !p.until.IsZero() {
			if caps == nil {
				caps = map[Consumer]Cap{}
			}
			caps[c] = Cap{p.hosts, p.until}
		}
	}
	return caps
}
