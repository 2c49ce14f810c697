package plan

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

// Standing is a configured template's use and prospects, once a plan's orders
// are carried out.
type Standing struct {
	Template *templates.Template
	// Price is the cloud's current one, else the template's, or nil.
	Price *float64
	// Requested are launching or booting, Allocated are in the cluster, and
	// Leaving are on their way back.
	Requested, Allocated, Leaving int
	// Available is how many more could be had, or nil where its provider has
	// not said. Bound names the limit that sets it.
	Available *int
	Bound     string
	// Hold is what keeps the template from all of its pools, or nil.
	Hold *fleet.Hold
	// Closed says why none can be bought, limits apart.
	Closed string
}

// Standings are those of the configured templates, in the order tried.
func (p *Plan) Standings() []Standing {
	list := make([]Standing, len(p.menu.configured()))
	for t, template := range p.menu.configured() {
		held := p.market.held[t]
		s := Standing{Template: template, Requested: held.Coming, Allocated: held.Hosts - held.Coming - held.Leaving, Leaving: held.Leaving}
		s.Price, s.Hold = p.market.prices[t], p.market.hold(t, 0)
		s.Closed, _ = p.market.closure(t)
		s.Available, s.Bound = p.market.available(t)
		list[t] = s
	}
	for _, o := range p.Orders {
		list[o.Template].Requested += o.Hosts
	}
	return list
}

// PolicyHosts counts the hosts that each policy covers, in the order configured.
func (p *Plan) PolicyHosts() []int {
	hosts := make([]int, len(p.menu.cfg.Policies))
	add := func(c fleet.Consumer, n int) {
		for i := range hosts {
			if _, covered := p.menu.cfg.Policies[i].Share(c); covered {
				hosts[i] += n
			}
		}
	}
	for consumer, h := range p.stock.Holdings {
		add(consumer, h.Hosts)
	}
	for _, o := range p.Orders {
		t := p.menu.templates[o.Template]
		add(fleet.Consumer{Provider: t.Provider, TemplateID: t.ID, Account: o.Account}, o.Hosts)
	}
	return hosts
}

// available is what a template's own limits and its quotas leave. Without a
// quota's figure that is only a ceiling, and so unknown unless it is zero.
func (m *market) available(t int) (*int, string) {
	template, offer := m.menu.templates[t], m.stock.Offers[t]
	switch {
	case template.Unusable != "":
		return new(0), "unusable"
	case m.offeredNowhere(t):
		return new(0), "not offered"
	}
	tightest := m.common[t][0]
	for _, c := range m.common[t] {
		if c.limit != m.evaluation && c.hosts() < tightest.hosts() {
			tightest = c
		}
	}
	n := int(tightest.hosts())
	if n > 0 && (offer == nil || len(offer.Quotas) == 0) {
		return nil, ""
	}
	return &n, tightest.name
}

func (m *market) offeredNowhere(t int) bool {
	for _, p := range m.menu.templates[t].Pools {
		if !m.unoffered(t, p) {
			return false
		}
	}
	return true
}

// hold gives the hold that will end first, if every offered pool whose
// instances have so many slots is held.
func (m *market) hold(t, slots int) (soonest *fleet.Hold) {
	template := m.menu.templates[t]
	for _, p := range template.Pools {
		if m.unoffered(t, p) || (template.Weighted && p.Weight < slots) {
			continue
		}
		h := m.holdOn(t, p)
		if h == nil {
			return nil
		}
		if soonest == nil || outlasts(soonest, h) {
			soonest = h
		}
	}
	return soonest
}

// closure says why a template is not for sale, and until when. It is empty if it is.
func (m *market) closure(t int) (string, time.Time) {
	template := m.menu.templates[t]
	switch h := m.hold(t, 0); {
	case template.Unusable != "":
		return "cannot be used: " + template.Unusable, time.Time{}
	case m.stock.Barred[template.Provider] != "":
		return m.stock.Barred[template.Provider], time.Time{}
	case h != nil && h.Until.IsZero():
		return "is held (" + h.Because + ")", time.Time{}
	case h != nil:
		return "is held until " + h.Until.In(m.now.Location()).Format(time.TimeOnly) + " (" + h.Because + ")", h.Until
	case m.offeredNowhere(t):
		return "is not offered: the cloud does not sell " + template.Pools[0].String(), time.Time{}
	}
	return "", time.Time{}
}
