package lsf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/templates"
)

// borrowedHost is what a host reports of why it was borrowed. Any field may be empty.
type borrowedHost struct {
	provider, templateID, account string
	// templates are those that it could be from.
	templates []*templates.Template
}

// breach is one way in which a queue's jobs are where they should not be.
type breach struct {
	queue     string
	ofAccount bool
}

// findBreaches has a notice for each. It stays the same while the breach lasts, and so names the first job that was seen.
func (c *cluster) findBreaches(w *fenceWatch, f *facts, started []*class) {
	var borrowed map[string]*borrowedHost
	found, restricted := map[breach]scheduler.Notice{}, map[string]bool{}
	for _, k := range started {
		if _, known := restricted[k.queue]; !known {
			restricted[k.queue] = w.survey.Restricts(k.queue)
		}
		if !restricted[k.queue] {
			continue
		}
		if borrowed == nil {
			borrowed = c.borrowedHosts(w.survey, f)
		}
		for host, there := range k.byHost {
			if kind, why := c.misplaced(w.survey, k, borrowed[host]); why != "" {
				found[kind] = cmp.Or(w.breaches[kind], found[kind], scheduler.Notice{Code: "JobMisplaced", Message: fmt.Sprintf(
					"job %s of queue %.60q runs on the borrowed host %s, though %s. It is left to run; `ebrokerd check` says how to fence the queue",
					there.first, k.queue, host, why)})
			}
		}
	}
	w.breaches = found
}

func (w *fenceWatch) breachNotices() []scheduler.Notice {
	return slices.SortedFunc(maps.Values(w.breaches), func(a, b scheduler.Notice) int { return strings.Compare(a.Message, b.Message) })
}

// misplaced says why a class's jobs should not run on a host, which is nil if it is the site's own.
func (c *cluster) misplaced(survey *fence.Survey, k *class, h *borrowedHost) (kind breach, why string) {
	kind = breach{queue: k.queue}
	if h == nil {
		return kind, ""
	}
	own := c.policy.account(&k.request, k.like.Select)
	account := cmp.Or(own, c.policy.queue(k.queue).Account, config.DefaultAccount)
	switch {
	case !k.borrows:
		why = "its queue does not borrow"
	case h.templates != nil && !slices.ContainsFunc(h.templates, func(t *templates.Template) bool { return survey.Allows(k.queue, t) }):
		why = "its queue's RC_HOSTS does not name that host's template"
	case k.ways == nil || (c.cfg.Accounts.ByUser && own == ""): // it may have an account that bjobs does not show
	case h.account != "" && !strings.EqualFold(h.account, account) && !strings.EqualFold(h.account, lsfconf.Plain(account)):
		kind.ofAccount, why = true, fmt.Sprintf("its account is %.60q, and the host's is %.60q", account, h.account)
	}
	return kind, why
}

// borrowedHosts are those that the cluster's file does not list, and that report an instance
// ID, have our prefix, or have a template's Booleans with one that marks borrowed hosts.
func (c *cluster) borrowedHosts(survey *fence.Survey, f *facts) map[string]*borrowedHost {
	all, byFlags := map[string]*borrowedHost{}, map[string][]*templates.Template{}
	for _, h := range f.hosts {
		flags := f.machines[key(h.Name)].flags
		if _, known := byFlags[flags]; !known {
			byFlags[flags] = c.templatesMarked(survey, lsfconf.List(strings.ReplaceAll(flags, "!", "")))
		}
		prefixed := c.cfg.Naming.Prefix != "" && strings.HasPrefix(key(h.Name), key(c.cfg.Naming.Prefix)+"-")
		if (h.InstanceID != "" || prefixed || byFlags[flags] != nil) && c.cfg.LSF.Host(h.Name) == nil {
			all[key(h.Name)] = &borrowedHost{templates: byFlags[flags]}
		}
	}
	for _, row := range f.statics {
		for _, name := range row.hosts {
			switch h := all[key(name)]; {
			case h == nil:
			case strings.EqualFold(row.name, fence.Account):
				h.account = value(row.value)
			case strings.EqualFold(row.name, fence.Provider):
				h.provider = value(row.value)
			case strings.EqualFold(row.name, fence.Template):
				h.templateID = value(row.value)
			}
		}
	}
	byID := map[string][]*templates.Template{}
	for _, t := range c.cfg.Templates {
		for _, provider := range []string{"", lsfconf.Plain(t.Provider)} {
			id := provider + "/" + lsfconf.Plain(t.ID)
			byID[id] = append(byID[id], t)
		}
	}
	for _, h := range all {
		if h.templateID != "" {
			h.templates = byID[h.provider+"/"+h.templateID]
		}
	}
	return all
}

// templatesMarked gives those whose Booleans are all among a host's, if one of them marks it as borrowed.
func (c *cluster) templatesMarked(survey *fence.Survey, flags []string) (found []*templates.Template) {
	for _, t := range c.cfg.Templates {
		marked, lacks := false, false
		for _, a := range t.Attributes {
			if a.Kind == templates.Boolean && a.Present() && !lsfconf.Measured(a.Name) {
				lacks = lacks || !slices.Contains(flags, a.Name)
				marked = marked || (!lacks && survey.MarksBorrowed(a.Name) && !survey.OwnHostsHave(a.Name))
			}
		}
		if marked && !lacks {
			found = append(found, t)
		}
	}
	return found
}
