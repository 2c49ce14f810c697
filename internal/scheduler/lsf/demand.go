package lsf

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// allowance is what is left under one limit.
type allowance struct {
	left float64
	// spent is the reason given to the jobs for which nothing is left.
	spent string
}

// draw is what each job of a class takes from an allowance.
type draw struct {
	from   *allowance
	amount float64
}

// rationing shares the limits out among the pending jobs, most urgent first.
type rationing struct {
	*census
	limits
	hosts      map[string]bool
	byPool     map[string]*allowance
	byConsumer map[consumer]*allowance
	byArray    map[string]*allowance
}

// demand lists the pending jobs. Those that the limits leave out are blocked.
func (c *census) demand(l limits, hosts []scheduler.Host) (jobs scheduler.Jobs) {
	r := rationing{
		census: c, limits: l, hosts: map[string]bool{},
		byPool: map[string]*allowance{}, byConsumer: map[consumer]*allowance{}, byArray: map[string]*allowance{},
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
	if !w.settled {
		r.settleClass(w.class)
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
	draws := w.draws
	if a := r.array(w); a != nil {
		draws = append(draws[:len(draws):len(draws)], draw{a, 1})
	}
	const rounding = 1e-9
	granted = w.count
	for _, d := range draws {
		if most := max(d.from.left, 0)/d.amount + rounding; most < float64(granted) {
			granted, why = int(most), d.from.spent
		}
	}
	if w.servable {
		for _, d := range draws {
			d.from.left -= float64(granted) * d.amount
		}
	}
	return granted, why
}

func (r *rationing) settleClass(k *class) {
	j := &k.like
	k.settled = true
	j.Blocked = cmp.Or(r.blocked(&k.request, r.hosts), j.Blocked)
	if r.limits.queues[k.queue].inactive {
		j.Blocked = cmp.Or(j.Blocked, "its queue is inactive")
	}
	j.Account = r.account(&k.request, j.Select)
	if j.Blocked != "" || !k.borrows {
		return
	}
	j.Select = r.settle(j.Select, cmp.Or(j.Account, r.queue(k.queue).Account, config.DefaultAccount), r.pools)
	k.servable = r.servable(j)
	for _, u := range k.others {
		if a := r.pool(u.Name); a != nil {
			k.draws = append(k.draws, draw{a, r.drawn(u, j)})
		}
	}
	for _, who := range k.consumers() {
		if a := r.consumer(who); a != nil && k.user != "" {
			k.draws = append(k.draws, draw{a, float64(j.Slots)})
		}
	}
}

func (r *rationing) pool(resource string) *allowance {
	name := strings.ToLower(resource)
	if free, shared := r.pools[name]; shared && r.byPool[name] == nil {
		r.byPool[name] = &allowance{free, fmt.Sprintf("it waits for %s, of which %s are free for it and the jobs ahead of it", resource, number(free))}
	}
	return r.byPool[name]
}

func (r *rationing) consumer(who consumer) *allowance {
	if most := r.slotLimit(who); most >= 0 && r.byConsumer[who] == nil {
		whose := "user " + who.user + " in queue " + who.queue
		if who.user == "" {
			whose = "queue " + who.queue
		} else if who.queue == "" {
			whose = "user " + who.user
		}
		r.byConsumer[who] = &allowance{float64(most - r.slots[who]), fmt.Sprintf("it would take %s over the limit of %d slots", whose, most)}
	}
	return r.byConsumer[who]
}

func (r *rationing) array(w *run) *allowance {
	if most := r.throttles[w.id]; most > 0 && r.byArray[w.id] == nil {
		r.byArray[w.id] = &allowance{float64(most - r.elements[w.id]), fmt.Sprintf("its array may run only %d elements at once", most)}
	}
	return r.byArray[w.id]
}
