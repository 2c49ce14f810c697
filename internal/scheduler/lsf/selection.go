package lsf

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

const clusterField = "clustername"

// reportedAtBoot are the resources that a borrowed host has whatever its template lists.
var reportedAtBoot = []string{accountField, clusterField, "templateid", "providername", "instanceid"}

// selection is a select[] in which the terms that no template can answer have their values.
type selection struct {
	// own is for the site's own hosts.
	borrowed, own string
	// onSite is set if it names a resource that only those have.
	onSite string
}

type selectionKey struct{ text, account string }

var nameTerm = regexp.MustCompile(`'[^']*'|"[^"]*"|(?i:defined)\s*\(\s*\w+\s*\)|[\w.]+`)

func (r *rationing) selection(text, account string) selection {
	s, known := r.selections[selectionKey{text, account}]
	if known {
		return s
	}
	s.own = nameTerm.ReplaceAllStringFunc(text, func(term string) string {
		name, asked := strings.ToLower(term), false
		if _, inner, call := strings.Cut(name, "("); call && strings.HasPrefix(name, "defined") {
			name, asked = strings.Trim(inner, ") \t"), true
		}
		switch p := r.pool(name); {
		case p == nil || r.HasAttribute(name) || name == templates.RankResource:
		case p.limit == nil:
			s.onSite = cmp.Or(s.onSite, p.onSite)
		case asked:
			return "1"
		default:
			return number(p.free)
		}
		return term
	})
	s.own = sizing.Assume(s.own, r.reported)
	s.borrowed = resreq.Rewrite(s.own, func(c resreq.Condition) string {
		if len(c.Names) != 1 || r.HasAttribute(c.Names[0]) {
			return ""
		}
		switch c.Names[0] {
		case clusterField:
			return resreq.Truth(c.Word == "" || (c.Word == r.Cluster || c.Word == lsfconf.Plain(r.Cluster)) != c.Unequal)
		case accountField:
			return resreq.Truth(c.Word == "" || (c.Word == account || c.Word == lsfconf.Plain(account)) != c.Unequal)
		case "instanceid":
			return resreq.Truth(c.Word == "" || c.Unequal)
		}
		return ""
	})
	r.selections[selectionKey{text, account}] = s
	return s
}

// reported says whether a new host would have a resource whose value we cannot foresee.
func (r *rationing) reported(name string) bool {
	if p := r.pool(name); p != nil && p.onSite != "" {
		return false
	}
	return sizing.Reported(r.Config, name) || (r.dynamic[name] && !resreq.IsBuiltIn(name) && !r.HasAttribute(name))
}

// origin is the host that a job came from, as far as that narrows where it may run.
type origin struct{ hostType, model string }

// origins leaves out a type or model that no template states, or that every host has.
func (p *policy) origins(machines map[string]machine) map[string]origin {
	types, models := map[string]bool{}, map[string]bool{}
	for _, t := range p.Templates {
		hostType, _ := t.Attribute("type")
		model, _ := t.Attribute("model")
		types[hostType.Text], models[model.Text] = true, true
	}
	offered := maps.Clone(types)
	known := func(text string) bool { return !strings.HasPrefix(text, "UNKNOWN") && text != "DEFAULT" && text != "-" }
	for _, m := range machines {
		types[m.hostType], models[m.model] = true, true
	}
	byType, byModel := p.HasAttribute("type") && len(types) > 1, p.HasAttribute("model") && len(models) > 1
	// first keeps the choice steady where two hosts differ only in their domains.
	origins, first, ownTypes := map[string]origin{}, map[string]string{}, map[string]bool{}
	for name, m := range machines {
		var o origin
		if byType && known(m.hostType) {
			o.hostType = m.hostType
		}
		if byModel && known(m.model) {
			o.model = m.model
		}
		if o == (origin{}) {
			continue
		}
		origins[name] = o
		if _, taken := machines[shortName(name)]; !taken && name <= cmp.Or(first[shortName(name)], name) {
			origins[shortName(name)], first[shortName(name)] = o, name
		}
		if o.hostType != "" && !p.looksBorrowed(&scheduler.Host{Name: name}, m) {
			ownTypes[o.hostType] = true
		}
	}
	for hostType := range ownTypes {
		if len(ownTypes) == 1 && offered[hostType] {
			origins[unlisted] = origin{hostType: hostType}
		}
	}
	return origins
}

// unlisted is the key of the origin of a host that lshosts lacks, such as a floating client.
const unlisted = ""

// originOf finds a host with or without its domain.
func originOf(origins map[string]origin, host string) origin {
	if o, found := origins[key(host)]; found {
		return o
	}
	return cmp.Or(origins[shortName(host)], origins[unlisted])
}

// localise puts the origin in the place of "local".
func (o origin) localise(selection string) string {
	if o == (origin{}) {
		return selection
	}
	return resreq.Rewrite(selection, func(c resreq.Condition) string {
		if !strings.EqualFold(c.Word, "local") {
			return ""
		}
		value, relation := map[string]string{"type": o.hostType, "model": o.model}[c.Names[0]], "=="
		if c.Unequal {
			relation = "!="
		}
		if value == "" {
			return ""
		}
		return c.Names[0] + relation + "'" + value + "'"
	})
}

// withDefaultType adds type==local as LSF does, unless the selection names a type, a
// model, or a Boolean or String resource.
func withDefaultType(selection string) string {
	if slices.ContainsFunc(resreq.Conditions(selection), func(c resreq.Condition) bool { return c.Flag || c.Word != "" }) {
		return selection
	}
	return resreq.And(selection, "type==local")
}

// wrongType explains a job that no template suits because of where it came from.
func (p *policy) wrongType(k *class, selection string) string {
	local := "type=='" + k.origin.hostType + "'"
	if k.origin.hostType == "" || !strings.Contains(selection, local) {
		return ""
	}
	if found := p.index.NewSet(); p.index.Select(local, found) != nil || !found.Empty() {
		return ""
	}
	return fmt.Sprintf("it needs the type of the host that it came from, %s, which no template has; "+
		"submit it with select[type==any], or correct the template's type or LSB_RC_DEFAULT_HOST_TYPE", k.origin.hostType)
}
