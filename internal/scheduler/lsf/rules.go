package lsf

import (
	"cmp"
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
)

// consumer is all by which limits tell jobs apart.
type consumer struct {
	user, userGroup, queue, project, application, licenceProject, jobGroup string
}

// The resources of a rule that no job names.
const (
	slotsResource = "slots"
	jobsResource  = "jobs"
)

// rule is one limit on one resource, wherever it is set.
type rule struct {
	// whose and source are for messages. With the resource, they tell one rule from another.
	whose, source, resource string
	most                    float64
	scope                   scope
	// hosts are those whose jobs count, or nil for all.
	hosts *reach
	// unsure says that those may not include a borrowed host.
	unsure bool
	// used is set where LSF has counted for us.
	used *float64
}

// scope says what a rule's amount is for.
type scope int

const (
	inAll scope = iota
	onEachHost
	onEachProcessor
	// shareOfHost is a percentage of each host's.
	shareOfHost
)

// ruleList gathers the rules that bind one consumer.
type ruleList []rule

// add skips an amount below 0, which is no limit.
func (list *ruleList) add(like rule, resource string, scope scope, most float64) {
	if most >= 0 {
		like.resource, like.scope, like.most = resource, scope, most
		*list = append(*list, like)
	}
}

// amount is what a command shows, else what the files say, else -1.
func amount[T int | float64](shown float64, written *T) float64 {
	if shown < 0 && written != nil {
		return float64(*written)
	}
	return shown
}

// rulesOf gives those that would bind a consumer's job on a new host.
func (r *rationing) rulesOf(who consumer) []rule {
	var list ruleList
	r.addQueueRules(&list, who)
	if who.user != "" {
		r.addUserRules(&list, who)
	}
	for i := range r.LSF.Limits {
		r.addLimit(&list, &r.LSF.Limits[i], who)
	}
	for i := range r.counters {
		c := &r.counters[i]
		if _, ofOneHost := r.lists.place(c.Hosts.List.String()); ofOneHost {
			continue
		}
		if like, binds := r.ruleOf(&c.Limit, who); binds {
			like.source, like.used = fmt.Sprintf("blimits, %s, row %d", c.Name, i+1), &c.used
			list.add(like, c.resource, inAll, c.most)
		}
	}
	for group := who.jobGroup; group != ""; group = group[:max(strings.LastIndexByte(group, '/'), 0)] {
		if most, set := r.jobGroups[group]; set {
			list.add(rule{whose: "job group " + group}, jobsResource, inAll, float64(most))
		}
	}
	return list
}

func (r *rationing) addQueueRules(list *ruleList, who consumer) {
	shown, listed := r.queueRows[who.queue]
	if !listed {
		shown = queueRow{limit: -1, perUser: -1, perProcessor: -1, perHost: -1}
	}
	written := cmp.Or(r.LSF.Queue(who.queue), new(lsfmodel.Queue))
	queue := rule{whose: "queue " + who.queue}
	list.add(queue, slotsResource, inAll, amount(shown.limit, written.Slots))
	list.add(queue, slotsResource, onEachHost, amount(shown.perHost, written.SlotsPerHost))
	list.add(queue, slotsResource, onEachProcessor, amount(shown.perProcessor, written.SlotsPerProcessor))
	if who.user != "" {
		list.add(rule{whose: "user " + who.user + " in queue " + who.queue}, slotsResource, inAll, amount(shown.perUser, written.SlotsPerUser))
	}
}

// addUserRules adds those of lsb.users, with the amounts that busers shows.
func (r *rationing) addUserRules(list *ruleList, who consumer) {
	unset := userRow{-1, -1}
	add := func(whose string, shown userRow, written *lsfmodel.UserRule) {
		list.add(rule{whose: whose}, slotsResource, inAll, amount(shown.slots, written.Slots))
		list.add(rule{whose: whose}, slotsResource, onEachProcessor, amount(shown.perProcessor, written.SlotsPerProcessor))
	}
	own, groups := new(lsfmodel.UserRule), map[string]*lsfmodel.UserRule{}
	for _, name := range r.limitedNames {
		groups[name] = new(lsfmodel.UserRule)
	}
	for _, written := range r.members.RulesOfUser(who.user, r.unixGroups(who.user)...) {
		switch {
		case !written.Each && written.Name != who.user:
			groups[written.Name] = written
		case own.Name != who.user:
			own = written
			fallthrough
		default:
			delete(groups, written.Name)
		}
	}
	shown, listed := r.users[who.user]
	if !listed && (own.Name == "" || own.Name == lsfmodel.Default) {
		shown, listed = r.users[lsfmodel.Default]
	}
	if !listed {
		shown = unset
	}
	add("user "+who.user, shown, own)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if name == who.user || !r.counts(lsfmodel.List{{Name: name}}, who) {
			continue
		}
		shown, listed = r.users[name]
		if !listed {
			shown = unset
		}
		add("user group "+name, shown, groups[name])
	}
}

func (r *rationing) addLimit(list *ruleList, l *lsfmodel.Limit, who consumer) {
	like, binds := r.ruleOf(l, who)
	if !binds {
		return
	}
	like.source = strings.TrimSuffix(placeOf(l.Place)+", "+l.Name, ", ")
	scope := inAll
	if l.Hosts.Each {
		scope = onEachHost
	}
	list.add(like, slotsResource, scope, amount(-1, l.Slots))
	list.add(like, jobsResource, scope, amount(-1, l.Jobs))
	list.add(like, slotsResource, onEachProcessor, amount(-1, l.SlotsPerProcessor))
	for i, size := range []*lsfmodel.Size{l.Mem, l.Swap, l.Tmp} {
		switch name := [...]string{"mem", "swp", "tmp"}[i]; {
		case size == nil:
		case size.Percent:
			list.add(like, name, shareOfHost, size.Value)
		default:
			list.add(like, name, scope, size.Value)
		}
	}
	for _, a := range l.Resources {
		list.add(like, a.Resource, scope, a.Value)
	}
}

// ruleOf says whether a limit binds a consumer on a new host, and who shares it.
func (r *rationing) ruleOf(l *lsfmodel.Limit, who consumer) (like rule, binds bool) {
	var whose []string
	for _, side := range []struct {
		lsfmodel.Consumers
		kind, name string
	}{
		{l.Users, "user", who.user},
		{l.Queues, "queue", who.queue},
		{l.Projects, "project", who.project},
		{l.Applications, "application", who.application},
		{l.LicenceProjects, "licence project", who.licenceProject},
	} {
		switch {
		case len(side.List) == 0:
			continue
		case side.name == "":
			return like, false
		case side.kind != "user":
			binds = side.List.HasName(side.name)
		case side.Each:
			binds = r.hasUser(side.List, who.user)
		default:
			binds = r.counts(side.List, who)
		}
		if !binds {
			return like, false
		}
		if !side.Each {
			side.name = fmt.Sprintf("%.100s", side.List)
		}
		whose = append(whose, side.kind+" "+side.name)
	}
	like.whose = cmp.Or(strings.Join(whose, " in "), "the cluster")
	if len(l.Hosts.List) == 0 {
		return like, true
	}
	if r.limitHosts[l] == nil {
		r.limitHosts[l] = r.lists.inFiles(l.Hosts.List)
	}
	like.hosts, like.unsure = r.limitHosts[l], r.lists.inDoubt(r.limitHosts[l])
	return like, like.hosts.newHost != lsfmodel.No
}

func (r *rationing) hasUser(list lsfmodel.List, name string) bool {
	return r.members.HasUser(list, name, r.unixGroups(name)...) == lsfmodel.Yes
}

// counts reports whether a consumer's jobs count against a limit that some users share.
func (r *rationing) counts(list lsfmodel.List, who consumer) bool {
	if !r.LSF.Params.OneUserGroup || who.userGroup == "" {
		return r.hasUser(list, who.user)
	}
	return new(lsfmodel.Cluster).HasUser(list, who.user) == lsfmodel.Yes || r.members.HasUser(list, "", who.userGroup) == lsfmodel.Yes
}

// membership is the files' model of users, with the groups as bugroup shows them.
func membership(files *lsfmodel.Cluster, shown map[string]lsfmodel.List) *lsfmodel.Cluster {
	m := &lsfmodel.Cluster{UserRules: files.UserRules}
	for name, members := range shown {
		m.UserGroups = append(m.UserGroups, lsfmodel.UserGroup{Name: name, Members: members})
	}
	m.UserGroups = append(m.UserGroups, files.UserGroups...) // the first of a name counts
	return m
}

// unixGroups are those that this host knows a user to be in, and that are not LSF's own.
func (r *rationing) unixGroups(name string) []string {
	groups, known := r.groupsOf[name]
	if known || len(r.LSF.UserRules)+len(r.LSF.Limits)+len(r.limitedNames) == 0 {
		return groups
	}
	if u, err := user.Lookup(name); err == nil {
		ids, _ := u.GroupIds() // a user who cannot be looked up is in none
		for _, id := range ids {
			if g, err := user.LookupGroupId(id); err == nil && r.members.UserGroup(g.Name) == nil {
				groups = append(groups, g.Name)
			}
		}
	}
	r.groupsOf[name] = groups
	return groups
}
