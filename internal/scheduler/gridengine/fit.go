package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// checks each give a reason why a job would not start, or "". Of several routes that
// fail, the reason shown is from the one that passed the most checks.
var checks = []func(*placement, *route, *offer) string{
	(*placement).checkPlace, (*placement).checkForced, (*placement).checkAccess, (*placement).checkEnvironment,
	(*placement).checkResources, (*placement).checkState,
}

func (f *placement) fits(r *route, o *offer) bool {
	for i, check := range checks {
		if reason := check(f, r, o); reason != "" {
			if i >= f.progress {
				f.nearest, f.progress = reason, i+1
			}
			return false
		}
	}
	return true
}

// newName stands for the name of a host that does not exist yet.
func (f *placement) newName() string { return cmp.Or(f.cfg.Naming.Prefix, "ip") + "-0-0-0-0" }

func (f *placement) checkPlace(r *route, o *offer) string {
	names := func(pattern string) bool {
		queue, where, narrowed := strings.Cut(pattern, "@")
		if !matches(queue, r.queue.name) {
			return false
		}
		if isGroup(where) {
			return slices.ContainsFunc(o.groups, func(g string) bool { return matches(where[1:], g[1:]) })
		}
		return !narrowed || matches(where, f.newName())
	}
	for _, patterns := range [][]string{f.hardQueues, f.masterQueues} {
		if len(patterns) > 0 && (!r.queue.reaches(o.groups) || !slices.ContainsFunc(patterns, names)) {
			return fmt.Sprintf("it asks for %.80q, where no borrowed host would be; see EBROKERD_QUEUES and the templates' host groups",
				strings.Join(patterns, ","))
		}
	}
	if !r.queue.reaches(o.groups) {
		return fmt.Sprintf("queue %s has no host of %s", r.queue.name, o.template.Name())
	}
	return ""
}

func (f *placement) checkForced(r *route, o *offer) string {
	inQueue := assignments(r.queue.on(o.groups, "complex_values"))
	for _, res := range f.resources {
		if _, asked := f.asked[res.name]; res.forced() && !asked && cmp.Or(inQueue[res.name], o.values[res.name], f.global[res.name]) != "" {
			return fmt.Sprintf("it does not ask for %s, which is FORCED", res.name)
		}
	}
	return ""
}

func (f *placement) checkAccess(r *route, o *offer) string {
	field := func(key string) []string { return list(r.queue.on(o.groups, key)) }
	switch projects := field("projects"); {
	case !f.hasAccess(f.owner, field("user_lists"), field("xuser_lists")):
		return fmt.Sprintf("user %.40q has no access to queue %s", f.owner, r.queue.name)
	case slices.Contains(field("xprojects"), f.project) || (len(projects) > 0 && !slices.Contains(projects, f.project)):
		return fmt.Sprintf("queue %s takes no job of project %.40q", r.queue.name, cmp.Or(f.project, "NONE"))
	}
	return ""
}

func (f *placement) checkEnvironment(r *route, o *offer) string {
	switch e := r.environment; {
	case e == nil && len(list(r.queue.on(o.groups, "qtype"))) == 0:
		return fmt.Sprintf("queue %s takes only parallel jobs", r.queue.name)
	case e == nil:
	case !slices.Contains(list(r.queue.on(o.groups, "pe_list")), e.name):
		return fmt.Sprintf("queue %s lacks the parallel environment %s", r.queue.name, e.name)
	case !f.hasAccess(f.owner, e.users, e.xusers):
		return fmt.Sprintf("user %.40q has no access to the parallel environment %s", f.owner, e.name)
	}
	return ""
}

func (f *placement) checkResources(r *route, o *offer) string {
	for _, asked := range f.hardRequests {
		if !f.offered(f.resource(asked.name), asked.value, r.queue, o) {
			return fmt.Sprintf("no template's host would offer it %s=%.40q in queue %s", asked.name, asked.value, r.queue.name)
		}
	}
	return ""
}

// offered reports whether some level has a resource, and none has too little.
func (f *placement) offered(r *resource, request string, q *queue, o *offer) bool {
	switch r.name {
	case "hostname":
		return r.satisfies(request, f.newName())
	case "qname":
		return r.satisfies(request, q.name)
	}
	onHost, global := cmp.Or(o.values[r.name], o.reported(r.name)), f.global[r.name]
	limits := []string{q.on(o.groups, r.name), assignments(q.on(o.groups, "complex_values"))[r.name]}
	if cmp.Or(onHost, global, cmp.Or(limits...)) == "" {
		return slices.Contains(loadValues, r.name)
	}
	// The planner decides whether a host is large enough, and rationing whether the
	// cluster has enough left. So neither is checked here.
	if !slices.Contains(f.memory, r) && !slices.Contains(f.gpus, r) {
		limits = append(limits, onHost)
	}
	if !r.consumed() {
		limits = append(limits, global)
	}
	return !slices.ContainsFunc(limits, func(limit string) bool { return limit != "" && !r.satisfies(request, limit) })
}

// loadValues are reported by every running host. If the template does not predict
// one, a request for it is assumed to be met.
var loadValues = []string{
	"arch", "cpu", "m_core", "m_socket", "m_topology", "m_topology_inuse",
	"mem_free", "mem_total", "mem_used", "swap_free", "swap_total", "swap_used", "virtual_free", "virtual_total", "virtual_used",
}

// reportedFrom has the template attribute that predicts each load value.
var reportedFrom = map[string]string{
	"num_proc": "ncpus", "m_thread": "ncpus",
	"mem_free": "mem", "mem_total": "mem", "virtual_free": "mem", "virtual_total": "mem",
}

// reported is a load value that a new host would report, or "".
func (o *offer) reported(name string) string {
	switch shape := o.template.Shape; {
	case reportedFrom[name] == "ncpus":
		return strconv.Itoa(shape.Slots)
	case reportedFrom[name] == "mem" && shape.MemMB > 0:
		return strconv.Itoa(shape.MemMB) + "M"
	}
	return ""
}

func (f *placement) checkState(r *route, o *offer) string {
	if r.queue.on(o.groups, "initial_state") == "disabled" {
		return fmt.Sprintf("queue %s has initial_state disabled", r.queue.name)
	}
	if p := f.placeholder; p != nil {
		for _, in := range p.instances {
			if in.queue == r.queue.name && in.is("dsDC") {
				return fmt.Sprintf("queue %s is disabled or suspended, by hand or by its calendar: %s@%s is in state %s", in.queue, in.queue, p.name, in.state)
			}
		}
	}
	return ""
}
