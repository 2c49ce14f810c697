package lsf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
)

// rationing applies LSF's limits to the pending jobs, most urgent first.
type rationing struct {
	*jobSummary
	limits
	hosts      map[string]bool
	byPool     ration.Limits[string]
	byConsumer ration.Limits[consumer]
	byArray    ration.Limits[string]
}

// demand lists the pending jobs. Those that the limits leave out are blocked.
func (c *jobSummary) demand(l limits, hosts []scheduler.Host) (jobs scheduler.Jobs) {
	r := rationing{
		jobSummary: c, limits: l, hosts: map[string]bool{},
		byPool: ration.Limits[string]{}, byConsumer: ration.Limits[consumer]{}, byArray: ration.Limits[string]{},
	}
	for _, h := range hosts {
		r.hosts[key(h.Name)] = true
	}
	size := 0
	for _, block := range c.waiting {
		size += len(block)
	}
	// The margin is for arrays that a limit splits in two.
	jobs.Grow(size + size/64 + len(l.throttles))
	for _, block := range c.waiting {
		for i := range block {
			r.addRun(&jobs, &block[i])
		}
	}
	return jobs
}

func (r *rationing) addRun(jobs *scheduler.Jobs, w *run) {
	if !w.resolved {
		r.resolveClass(w.class)
	}
	j := w.like
	j.ID, j.Count, j.PendingSince = name(w.id, w.first), w.count, w.since
	if w.notBefore != nil && !w.held {
		j.Blocked = "it may not start before " + w.notBefore.Format("Jan 2 15:04")
	}
	if j.Blocked != "" || !w.borrows {
		jobs.Add(j)
		return
	}
	granted, why := r.grant(w)
	if granted > 0 {
		j.Count = granted
		jobs.Add(j)
	}
	if granted < w.count {
		j.ID, j.Count, j.Blocked = name(w.id, w.first+granted*w.step), w.count-granted, why
		jobs.Add(j)
	}
}

// grant says how many of a run could start, and why the rest could not. Jobs
// that no template can run use up nothing, or they would starve those behind.
func (r *rationing) grant(w *run) (granted int, why string) {
	claims := w.claims
	if throttle := r.arrayLimit(w.id); throttle != nil {
		claims = append(slices.Clip(claims), ration.Claim{Limit: throttle, Amount: 1})
	}
	if !w.servable {
		return claims.Allowed(w.count)
	}
	return claims.Grant(w.count)
}

// resolveClass works out the parts of a class that depend on the hosts and limits.
func (r *rationing) resolveClass(k *class) {
	j := &k.like
	k.resolved = true
	j.User, j.Reason = k.user, pendingReason(k.reasons)
	j.Blocked = cmp.Or(r.blocked(&k.request, r.hosts), j.Blocked)
	if r.limits.queues[k.queue].inactive {
		j.Blocked = cmp.Or(j.Blocked, "its queue is inactive")
	}
	j.Account = r.account(&k.request, j.Select)
	if j.Blocked != "" || !k.borrows {
		return
	}
	j.Select = r.substitute(j.Select, cmp.Or(j.Account, r.queue(k.queue).Account, config.DefaultAccount), r.pools)
	k.servable = r.servable(j)
	for _, u := range k.others {
		if limit := r.poolLimit(u.Name); limit != nil {
			k.claims = append(k.claims, ration.Claim{Limit: limit, Amount: sizing.Total(r.Config, u, j)})
		}
	}
	for _, who := range k.consumers() {
		if limit := r.consumerLimit(who); limit != nil && k.user != "" {
			k.claims = append(k.claims, ration.Claim{Limit: limit, Amount: float64(j.Slots)})
		}
	}
}

// poolLimit is nil for a resource that the hosts do not share.
func (r *rationing) poolLimit(resource string) *ration.Limit {
	name := strings.ToLower(resource)
	free, shared := r.pools[name]
	if !shared {
		return nil
	}
	return r.byPool.Get(name, func() ration.Limit {
		reason := fmt.Sprintf("it waits for %s, of which %s are free for it and the jobs ahead of it", resource, number(free))
		return ration.Limit{Left: free, Reason: reason}
	})
}

// consumerLimit is nil for a consumer who may hold any number of slots.
func (r *rationing) consumerLimit(who consumer) *ration.Limit {
	most := r.slotLimit(who)
	if most < 0 {
		return nil
	}
	return r.byConsumer.Get(who, func() ration.Limit {
		return ration.Limit{Left: float64(most - r.slots[who]), Reason: fmt.Sprintf("it would take %s over the limit of %d slots", who, most)}
	})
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
