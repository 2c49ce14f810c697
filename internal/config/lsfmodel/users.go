package lsfmodel

import "slices"

// UserGroup is a row of the UserGroup section of lsb.users.
type UserGroup struct {
	Name    string
	Place   Place `json:"-"`
	Members List
}

// UserRule is a row of the User section of lsb.users.
type UserRule struct {
	// Name is a user, a group or [Default].
	Name  string
	Place Place `json:"-"`
	// Each gives every user a limit of their own, as "group@" and "default" do.
	// Otherwise a group's members share it.
	Each bool
	// UnixGroup says that Name can only be a UNIX group: it is marked as a group,
	// and lsb.users does not define it.
	UnixGroup         bool
	Slots             *int     // MAX_JOBS
	SlotsPerProcessor *float64 // JL/P
}

// UserGroup finds one of LSF's own groups, or returns nil.
func (c *Cluster) UserGroup(name string) *UserGroup {
	return first(c.UserGroups, func(g *UserGroup) bool { return g.Name == name })
}

// HasUser says whether a list has a user. The files do not tell who is in a UNIX
// group, so the caller gives the groups that it knows the user to be in.
func (c *Cluster) HasUser(list List, user string, groups ...string) Answer {
	walk := groupWalk{}
	var covers func(Entry) Answer
	covers = func(e Entry) Answer {
		if slices.Contains(groups, e.Name) {
			return Yes
		}
		if group := c.UserGroup(e.Name); group != nil {
			return walk.visit(group.Name, group.Members, covers)
		}
		return yesIf(!e.UnixGroup && wildcardMatch(e.Name, user))
	}
	return list.has(covers)
}

// InGroup is [Cluster.HasUser] for one group.
func (c *Cluster) InGroup(group, user string, groups ...string) Answer {
	return c.HasUser(List{{Name: group}}, user, groups...)
}

// RulesOfUser gives the rows that surely bind a user. The default is among them
// only if no other row gives the user a limit of their own.
func (c *Cluster) RulesOfUser(user string, groups ...string) []*UserRule {
	var rules []*UserRule
	own := false
	for i, r := range c.UserRules {
		if r.Name != Default && c.HasUser(List{{Name: r.Name, UnixGroup: r.UnixGroup}}, user, groups...) == Yes {
			rules = append(rules, &c.UserRules[i])
			own = own || r.Each || r.Name == user
		}
	}
	if fallback := first(c.UserRules, func(r *UserRule) bool { return r.Name == Default }); fallback != nil && !own {
		rules = append(rules, fallback)
	}
	return rules
}
