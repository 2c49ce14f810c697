package fleet

import (
	"time"

	"github.com/ebroker-project/ebroker/templates"
)

// catalogue holds every version of a template that is configured or in use.
type catalogue struct {
	versions map[string]*version
	current  map[templateKey]*version
	all      []*templates.Template
	// ranked is parallel to all.
	ranked []*version
}

type templateKey struct{ provider, id string }

type version struct {
	*templates.Template
	id string
	// rank is its place in catalogue.all.
	rank   int
	stored bool
	// autopsies counts the consoles read since autopsiesSince.
	autopsies      int
	autopsiesSince time.Time
}

func newCatalogue(stored []*templates.Template) catalogue {
	c := catalogue{versions: map[string]*version{}}
	for _, t := range stored {
		id := t.Version()
		c.versions[id] = &version{Template: t, id: id, stored: true}
	}
	return c
}

// configure makes ts the current templates.
func (c *catalogue) configure(ts []*templates.Template) {
	c.current = make(map[templateKey]*version, len(ts))
	c.all, c.ranked = nil, nil
	for _, t := range ts {
		id := t.Version()
		v := c.versions[id]
		if v == nil {
			v = &version{id: id}
			c.versions[id] = v
		}
		v.Template = t
		c.current[templateKey{t.Provider, t.ID}] = v
		c.append(v)
	}
	for _, v := range inOrder(c.versions) {
		if !c.isCurrent(v) {
			c.append(v)
		}
	}
}

func (c *catalogue) append(v *version) {
	v.rank = len(c.all)
	c.all, c.ranked = append(c.all, v.Template), append(c.ranked, v)
}

func (c *catalogue) isCurrent(v *version) bool { return c.current[templateKey{v.Provider, v.ID}] == v }

// use stores a version, so that it outlives the configuration.
func (f *Fleet) use(v *version) {
	if !v.stored {
		v.stored = true
		f.journal.templates = append(f.journal.templates, v.Template)
	}
}

// forgetTemplates drops the earlier versions that nothing uses any more.
func (f *Fleet) forgetTemplates() {
	c := &f.templates
	if len(c.versions) == len(c.current) {
		return
	}
	used := map[*version]bool{}
	for _, h := range f.hosts {
		used[h.template] = true
	}
	for _, l := range f.launches {
		used[l.template] = true
	}
	before := len(c.versions)
	for id, v := range inOrder(c.versions) {
		if !used[v] && !c.isCurrent(v) {
			delete(c.versions, id)
			if v.stored {
				f.journal.drop(TemplateKind, id)
			}
		}
	}
	if len(c.versions) != before {
		c.configure(f.cfg.Templates)
	}
}
