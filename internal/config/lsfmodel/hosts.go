package lsfmodel

import "strings"

// Host is a row of the Host section of lsf.cluster.<cluster>.
type Host struct {
	// Name may hold a range, as in "node[1-40]".
	Name  string
	Place Place `json:"-"`
	// Model and Type are empty where LSF detects them.
	Model, Type string
	// Server is false of a host that only submits jobs.
	Server bool
	// Resources are as written: "mg", "!bigmem", "scratch=4".
	Resources []string
}

// HostRule is a row of the Host section of lsb.hosts.
type HostRule struct {
	// Name is a host, a pattern, a group, a model, a type or [Default].
	Name  string
	Place Place `json:"-"`
	// Slots is MXJ. It is nil for "!", which sets SlotPerCPU.
	Slots        *int
	SlotPerCPU   bool
	SlotsPerUser *int // JL/U
	// Window is DISPATCH_WINDOW, and is empty where jobs may always start.
	Window string
	// Floors are as a queue's.
	Floors []Amount
}

// HostGroup is a name for a list of hosts.
type HostGroup struct {
	Name    string
	Place   Place `json:"-"`
	Kind    GroupKind
	Members List
}

// GroupKind is the section of lsb.hosts that defines a [HostGroup].
type GroupKind string

// The kinds of group.
const (
	PlainGroup  GroupKind = "HostGroup"
	Partition   GroupKind = "HostPartition"
	ComputeUnit GroupKind = "ComputeUnit"
)

// Host finds one of the site's own hosts, or returns nil.
func (c *Cluster) Host(name string) *Host {
	return first(c.Hosts, func(h *Host) bool { return hostMatch(h.Name, name) })
}

// HostGroup finds a group of any kind, or returns nil.
func (c *Cluster) HostGroup(name string) *HostGroup {
	return first(c.HostGroups, func(g *HostGroup) bool { return g.Name == name })
}

// HasHost says whether a list has the host of that name.
func (c *Cluster) HasHost(list List, host string) Answer {
	return c.hasHost(list, No, func(pattern string) Answer { return yesIf(hostMatch(pattern, host)) })
}

// HasNewHost says whether a list has a dynamic host that is yet to join, and whose
// name starts with prefix, which may be empty. It is [Maybe] where that depends on
// the rest of the name, or on egroup, or on who is put in an empty group. Hosts that are listed by name or by range
// are taken to be the site's own, unless they have the prefix.
func (c *Cluster) HasNewHost(list List, prefix string) Answer {
	return c.hasHost(list, Maybe, func(pattern string) Answer { return prefixMatch(pattern, prefix) })
}

func (c *Cluster) hasHost(list List, inEmptyGroup Answer, matches func(pattern string) Answer) Answer {
	walk := groupWalk{}
	var covers func(Entry) Answer
	covers = func(e Entry) Answer {
		switch group := c.HostGroup(e.Name); {
		case group != nil && len(group.Members) == 0:
			return inEmptyGroup
		case group != nil:
			return walk.visit(group.Name, group.Members, covers)
		case strings.Contains(e.Name, "@"): // another cluster's
			return No
		case c.HostGroupsLost && !strings.ContainsAny(e.Name, "*[") && c.Host(e.Name) == nil:
			return max(Maybe, matches(e.Name))
		}
		return matches(e.Name)
	}
	return list.has(covers)
}

// HostRule finds the row for a host, or returns nil. A row that names the host wins,
// then one for its model or type, then the default. Any argument may be empty.
func (c *Cluster) HostRule(name, model, hostType string) *HostRule {
	for _, applies := range []func(*HostRule) bool{
		func(r *HostRule) bool { return strings.EqualFold(r.Name, name) },
		func(r *HostRule) bool { return name != "" && c.HasHost(List{{Name: r.Name}}, name) == Yes },
		func(r *HostRule) bool { return strings.EqualFold(r.Name, model) },
		func(r *HostRule) bool { return strings.EqualFold(r.Name, hostType) },
		func(r *HostRule) bool { return strings.EqualFold(r.Name, Default) },
	} {
		if rule := first(c.HostRules, applies); rule != nil {
			return rule
		}
	}
	return nil
}
