package lsf

import (
	"fmt"
	"math"
	"slices"

	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
	"github.com/ebroker-project/ebroker/templates"
)

// We count against limits ourselves, because LSF gives one as a pending reason only
// once it has been reached, and by then too many hosts have been bought.

// bounds are the limits on one consumer.
type bounds struct {
	budgets []*budget
	// perHost are the rules that each host has to itself.
	perHost []rule
}

// budget is what is left under a rule that jobs share.
type budget struct {
	rule
	ration.Limit
}

type budgetKey struct{ whose, source, resource string }

func (r *rationing) boundsOf(who consumer) *bounds {
	b := r.bounds[who]
	if b != nil {
		return b
	}
	b = new(bounds)
	r.bounds[who] = b
	for _, rule := range r.rulesOf(who) {
		if rule.scope != inAll {
			if !rule.unsure { // to heed it might buy too many hosts
				b.perHost = append(b.perHost, rule)
			}
			continue
		}
		name := budgetKey{rule.whose, rule.source, rule.resource}
		if r.budgets[name] == nil {
			r.budgets[name] = &budget{rule, ration.Limit{Left: rule.most, Reason: rule.exceeded()}}
			if rule.used != nil {
				r.budgets[name].Left -= *rule.used
			}
		}
		if !slices.Contains(b.budgets, r.budgets[name]) {
			b.budgets = append(b.budgets, r.budgets[name])
		}
	}
	return b
}

func (rule *rule) exceeded() string {
	unit := rule.resource
	switch {
	case rule.scope == shareOfHost:
		unit = "percent of the " + unit
	case slices.Contains([]string{"mem", "swp", "tmp"}, unit):
		unit = "MB of " + unit
	}
	text := fmt.Sprintf("it would take %s over the limit of %s %s", rule.whose, number(rule.most), unit)
	text += [...]string{onEachHost: " on a host", onEachProcessor: " for each processor", shareOfHost: " of a host"}[rule.scope]
	if rule.source != "" {
		text += " (" + rule.source + ")"
	}
	return text
}

// countStarted takes what the jobs that have started hold from each budget.
func (r *rationing) countStarted() {
	for _, k := range r.started {
		for _, b := range r.boundsOf(k.consumer).budgets {
			if b.used == nil {
				b.Left -= r.inUse(k, b.resource, b.hosts)
			}
		}
	}
}

// inUse is how much of a resource a class's jobs have on some hosts, or with nil on all.
func (r *rationing) inUse(k *class, resource string, hosts *reach) float64 {
	sum := k.total
	if hosts != nil {
		sum = tally{}
		for host, t := range k.byHost {
			if i, listed := r.lists.place(host); listed && hosts.listed.Has(i) {
				sum.jobs, sum.slots = sum.jobs+t.jobs, sum.slots+t.slots
			}
		}
	}
	switch {
	case resource == slotsResource:
		return float64(sum.slots)
	case resource == jobsResource:
		return float64(sum.jobs)
	case len(k.ways) == 0:
		return 0
	}
	return float64(sum.jobs) * k.ways[0].Amount(resource)
}

// takes is how much of a resource one job needs.
func takes(w *sizing.Way, resource string) float64 {
	switch resource {
	case slotsResource:
		return float64(w.Tasks)
	case jobsResource:
		return 1
	}
	return w.Amount(resource)
}

// hostLimit is the most slots of a template's host that such jobs may fill, and
// what sets that. The reason is empty where they may fill it.
func (r *rationing) hostLimit(w *sizing.Way, b *bounds, t *templates.Template) (slots int, why string) {
	host := r.hostRules(t)
	if host.shut != "" {
		return 0, host.shut
	}
	slots = t.Shape.Slots
	part := w.Parts[0]
	// One job has this share of itself on a host, which is a slot where it may spread.
	together := max(part.SlotsPerHost, 1)
	for _, rule := range slices.Concat(host.rules, b.perHost) {
		most := rule.most
		switch {
		case rule.scope == onEachProcessor:
			most = math.Ceil(most * float64(t.Shape.Slots))
		case rule.scope == shareOfHost && rule.resource == "mem" && t.Shape.MemMB > 0:
			most *= float64(t.Shape.MemMB) / 100
		case rule.scope == shareOfHost:
			continue
		}
		var allowed float64
		switch each := takes(w, rule.resource); {
		case each == 0:
			continue
		case rule.resource == slotsResource:
			allowed = math.Floor(most) * float64(w.Width)
		case rule.resource == jobsResource:
			allowed = most * float64(max(part.SlotsPerHost, min(part.Slots, t.Shape.Slots)))
		default:
			allowed = math.Floor(most*float64(part.Slots)/each/float64(together)+1e-9) * float64(together)
		}
		if allowed < float64(slots) {
			slots, why = int(allowed), rule.exceeded()
		}
	}
	return slots, why
}

// arrayLimit is nil for a job with no throttle.
func (r *rationing) arrayLimit(id string) *ration.Limit {
	most := r.throttles[id]
	if most <= 0 {
		return nil
	}
	return r.byArray.Get(id, func() ration.Limit {
		return ration.Limit{Left: float64(most - r.elements[id]), Reason: fmt.Sprintf("its array may run only %d elements at once", most)}
	})
}
