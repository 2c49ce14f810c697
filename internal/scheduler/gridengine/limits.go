package gridengine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// running is what the jobs that have started count against.
type running struct {
	// jobs is by owner, tasks by array, and slots by parallel environment.
	jobs, tasks, slots map[string]int
}

func (r running) add(j *entry) {
	r.jobs[j.owner]++
	if j.tasks != "" {
		r.tasks[j.number]++
	}
	if j.granted != "" {
		r.slots[j.granted] += count(j.slots)
	}
}

// recall counts the tasks that have ended since the hosts were read. Those still
// look full, so the task that takes an ended one's turn would be bought a host.
func (r running) recall(hosts []*host) {
	seen, tasks := map[string]bool{}, map[string]int{}
	for _, h := range hosts {
		for id := range h.jobs {
			if number, _, isTask := strings.Cut(id, "."); isTask && !seen[id] {
				seen[id] = true
				tasks[number]++
				r.tasks[number] = max(r.tasks[number], tasks[number])
			}
		}
	}
}

// budget hands out, to the most urgent jobs first, what more hosts would not
// give more of: licences, quotas and the like.
type budget struct {
	*layout
	running
	quotaUse map[tally]float64
	pots     map[tally]*pot
}

// pot is what is left of one limit.
type pot struct {
	left float64
	// empty is the reason of a job that finds too little in it.
	empty string
}

// charge is what one job takes from a pot.
type charge struct {
	*pot
	amount float64
}

// grant says how many of some jobs could start, and with none, why.
func (b *budget) grant(n *need, wanted int) (granted int, reason string) {
	if n.routes == nil {
		return wanted, ""
	}
	for _, r := range n.routes {
		if !r.charged {
			r.charges, r.charged = b.charges(n, r), true
		}
		affordable := wanted - granted
		for _, c := range r.charges {
			// The margin keeps 0.3 from holding only two of 0.1.
			if most := max(math.Floor(c.left/c.amount+1e-9), 0); most < float64(affordable) {
				affordable, reason = int(most), c.empty
			}
		}
		for _, c := range r.charges {
			c.left -= c.amount * float64(affordable)
		}
		granted += affordable
	}
	if granted > 0 {
		reason = ""
	}
	return granted, reason
}

func (b *budget) charges(n *need, r *route) (charges []charge) {
	add := func(key tally, amount, left float64, format string, args ...any) {
		if amount <= 0 {
			return
		}
		if b.pots[key] == nil {
			b.pots[key] = &pot{left, fmt.Sprintf(format, args...) + ", counting the jobs that run or are ahead of it"}
		}
		charges = append(charges, charge{b.pots[key], min(amount, math.MaxFloat64)})
	}
	who := consumer{user: n.owner, project: n.project, queue: r.queue.name}
	if b.jobsPerUser > 0 {
		add(tally{consumer: consumer{user: n.owner}}, 1, float64(b.jobsPerUser-b.jobs[n.owner]),
			"user %.40q is at maxujobs (%d)", n.owner, b.jobsPerUser)
	}
	if e := r.environment; e != nil {
		who.pe = e.name
		add(tally{consumer: consumer{pe: e.name}}, float64(n.job.Slots), float64(e.slots-b.slots[e.name]),
			"the parallel environment %s has too few of its %d slots left", e.name, e.slots)
	}
	for _, name := range slices.Sorted(maps.Keys(b.global)) {
		if left, err := quantity(b.global[name]); err == nil {
			add(tally{resource: name}, n.amounts[name], left, "the cluster has too little %s left", name)
		}
	}
	for _, set := range b.quotas {
		// The first rule that covers a job is the only one of its set that counts,
		// and a new host starts with all of a limit that is per host.
		i := slices.IndexFunc(set, func(rule *rule) bool { return b.covers(rule, who, r.offers[0].groups) })
		if i < 0 || set[i].hosts.each {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(set[i].limits)) {
			limit, err := quantity(set[i].limits[name])
			if res := b.resource(name); err == nil && res != nil {
				key := set[i].tally(res.name, who)
				add(key, n.amounts[res.name], limit-b.quotaUse[key], "the resource quota %s has too little of %s=%s left", key.rule, name, set[i].limits[name])
			}
		}
	}
	return charges
}

// throttle says how many of an array's tasks may start beside those that run,
// and with none, why. An array whose detail was not read may start one.
func (b *budget) throttle(number string, d *detail, wanted int) (allowed int, reason string) {
	limit, name := b.tasksPerArray, "max_aj_instances"
	switch {
	case d == nil:
		return 1, ""
	case d.throttle > 0 && (limit == 0 || d.throttle < limit):
		limit, name = d.throttle, "-tc"
	case limit == 0:
		return wanted, ""
	}
	allowed = min(wanted, limit-b.tasks[number])
	if allowed <= 0 {
		return 0, fmt.Sprintf("%s lets only %d of its tasks run at once", name, limit)
	}
	return allowed, ""
}
