package lsfmodel

import (
	"slices"
	"strings"
	"time"
)

// Resource is a row of the Resource section of lsf.shared.
type Resource struct {
	Name  string
	Place Place `json:"-"`
	// Type is "boolean", "numeric" or "string".
	Type string
	// Interval is how often an elim reports it, and 0 for a static resource.
	Interval   time.Duration
	Increasing bool
	// Consumable says that rusage[] may reserve it.
	Consumable bool
	// Locations are from the ResourceMap of lsf.cluster.<cluster>, at MappedAt.
	Locations []Location
	MappedAt  Place `json:"-"`
}

// Location is one instance of a resource, such as "5@[hostA hostB]".
type Location struct {
	// Value is what stands before "@", if anything.
	Value string
	// Hosts share the instance. With [Default], every host has one of its own, and
	// [Others] are the hosts of no other instance.
	Hosts List
}

// Usage is a row of the ReservationUsage section of lsb.resources.
type Usage struct {
	Resource string
	Place    Place `json:"-"`
	Method   Method
}

// Method says for what an amount in rusage[] is reserved.
type Method string

// The methods. PER_SLOT is the older name of PER_TASK.
const (
	PerJob  Method = "PER_JOB"
	PerHost Method = "PER_HOST"
	PerTask Method = "PER_TASK"
)

// Resource finds a declaration, in any letter case, or returns nil.
func (c *Cluster) Resource(name string) *Resource {
	return first(c.Resources, func(r *Resource) bool { return strings.EqualFold(r.Name, name) })
}

// Method gives that of a resource, or "" if ReservationUsage lacks it.
func (c *Cluster) Method(resource string) Method {
	if u := first(c.Usages, func(u *Usage) bool { return strings.EqualFold(u.Resource, resource) }); u != nil {
		return u.Method
	}
	return ""
}

// Dynamic reports whether an elim gives the resource's value.
func (r *Resource) Dynamic() bool { return r.Interval > 0 }

// Shared reports whether the resource is mapped to hosts that draw on one value.
func (r *Resource) Shared() bool {
	return slices.ContainsFunc(r.Locations, func(l Location) bool { return !l.Hosts.Names(Default) })
}

// LoadIndex reports whether the resource is a measure that each host reports of itself.
func (r *Resource) LoadIndex() bool { return r.Dynamic() && r.Type == "numeric" && !r.Shared() }

// MappedToNewHost says whether the ResourceMap gives the resource to a dynamic
// host; see [Cluster.HasNewHost].
func (c *Cluster) MappedToNewHost(r *Resource, prefix string) Answer {
	answer := No
	for _, l := range r.Locations {
		answer = max(answer, yesIf(l.Hosts.Names(Default)), c.HasNewHost(l.Hosts, prefix))
	}
	return answer
}
