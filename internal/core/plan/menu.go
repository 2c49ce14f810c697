package plan

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// menu is what follows from the configuration and the templates alone. A
// template is known by its place in the list, here and in every set.
type menu struct {
	cfg *config.Config
	// templates are the configured ones, then earlier versions that are still in use.
	templates []*templates.Template
	index     *resreq.Index
	// tiers has, for each template, the run of those with its priority.
	tiers []tier
	// weighted are the templates whose instances vary in size.
	weighted []int
	// serialFit and parallelFit give each template's place in the order of best fit.
	serialFit, parallelFit []int

	byName     map[templateName]int // the configured ones
	byProvider map[string]resreq.Set
	queues     map[string]*queue
	others     *queue // nil where unlisted queues do not borrow
}

type tier struct{ from, to int }

type templateName struct{ provider, id string }

// queue is one that borrows.
type queue struct {
	*config.Queue
	// hosts are the templates that RC_HOSTS allows.
	hosts resreq.Set
	// selection is the select[] of RES_REQ.
	selection string
}

func newMenu(cfg *config.Config, ts []*templates.Template) *menu {
	m := &menu{
		cfg: cfg, templates: ts, index: resreq.NewIndex(ts), tiers: make([]tier, len(ts)),
		byName: map[templateName]int{}, byProvider: map[string]resreq.Set{}, queues: map[string]*queue{},
	}
	for i, t := range ts {
		m.tiers[i] = tier{i, i + 1}
		if i > 0 && i < m.tiers[i-1].to {
			m.tiers[i] = m.tiers[i-1]
		}
		for run := &m.tiers[i]; run.to < len(cfg.Templates) && ts[run.to].Priority == t.Priority; {
			run.to++
		}
		if i < len(cfg.Templates) {
			m.byName[templateName{t.Provider, t.ID}] = i
		}
		if m.byProvider[t.Provider] == nil {
			m.byProvider[t.Provider] = m.index.NewSet()
		}
		m.byProvider[t.Provider].Add(i)
		if t.Weighted {
			m.weighted = append(m.weighted, i)
		}
	}
	if cfg.Limits.BestFit {
		m.serialFit = places(ts, leanest)
		m.parallelFit = places(ts, func(a, b *templates.Template) int {
			return cmp.Or(cmp.Compare(b.Shape.Slots, a.Shape.Slots), leanest(a, b))
		})
	}
	for i := range cfg.Queues {
		m.queues[cfg.Queues[i].Name] = m.newQueue(&cfg.Queues[i])
	}
	m.others = m.newQueue(cfg.OtherQueues)
	return m
}

// describes reports whether the menu was made from these very values.
func (m *menu) describes(cfg *config.Config, ts []*templates.Template) bool {
	return m != nil && m.cfg == cfg && slices.Equal(m.templates, ts)
}

// configured are the templates that may be bought.
func (m *menu) configured() []*templates.Template { return m.templates[:len(m.cfg.Templates)] }

// hostSize is the most that one copy could have on a host of a template.
func (m *menu) hostSize(t int) space {
	template := m.templates[t]
	size := spaceOf(template.Shape)
	size.slots = min(size.slots, largestHost(template, template.Pools))
	return size
}

// fitting sets dst to the templates that have a host with so much space.
func (m *menu) fitting(dst resreq.Set, want space) {
	m.index.Fitting(templates.Shape{Slots: want.slots, MemMB: want.mem, GPUs: want.gpus}, dst)
	for _, t := range m.weighted {
		if m.hostSize(t).slots < want.slots {
			dst.Remove(t)
		}
	}
}

func (m *menu) newQueue(c *config.Queue) *queue {
	if c == nil || len(c.Hosts) == 0 {
		return nil
	}
	q := &queue{Queue: c, hosts: m.index.NewSet()}
	m.index.Having(c.Hosts, q.hosts)
	if slices.Contains(c.Hosts, "all") {
		for i := range m.templates {
			q.hosts.Add(i)
		}
	}
	if r, err := resreq.Parse(c.ResReq); err == nil { // else the configuration has warned
		q.selection = r.Select
	}
	return q
}

// queue finds a queue by name. It returns nil for one that does not borrow.
func (m *menu) queue(name string) *queue {
	if q, listed := m.queues[name]; listed {
		return q
	}
	return m.others
}

// alike leaves in set the templates that agree with t on each of the
// attributes that same names, joined by ":".
func (m *menu) alike(t int, same string, set resreq.Set) {
	for name := range strings.FieldsFuncSeq(same, func(r rune) bool { return r == ':' || r == ' ' }) {
		want, _ := m.templates[t].Attribute(name)
		for other := range set.All() {
			if got, _ := m.templates[other].Attribute(name); got.Text != want.Text || got.Number != want.Number {
				set.Remove(other)
			}
		}
	}
}

// leanest is best fit's order: the least memory, then tmp, then weight.
func leanest(a, b *templates.Template) int {
	by := func(name string) int {
		x, _ := a.Attribute(name)
		y, _ := b.Attribute(name)
		return cmp.Compare(x.Number, y.Number)
	}
	return cmp.Or(cmp.Compare(a.Shape.MemMB, b.Shape.MemMB), by("tmp"), by("weight"))
}

// places gives each template's place in an order.
func places(ts []*templates.Template, compare func(a, b *templates.Template) int) []int {
	sorted := make([]int, len(ts))
	for i := range sorted {
		sorted[i] = i
	}
	slices.SortStableFunc(sorted, func(a, b int) int { return compare(ts[a], ts[b]) })
	place := make([]int, len(ts))
	for n, i := range sorted {
		place[i] = n
	}
	return place
}

// intersect sets dst to what is in both a and b, and reports whether anything is.
func intersect(dst, a, b resreq.Set) bool {
	var found uint64
	for i := range dst {
		dst[i] = a[i] & b[i]
		found |= dst[i]
	}
	return found != 0
}

func subset(a, of resreq.Set) bool {
	for i, w := range a {
		if w&^of[i] != 0 {
			return false
		}
	}
	return true
}

func size(s resreq.Set) (n int) {
	for _, w := range s {
		n += bits.OnesCount64(w)
	}
	return n
}

// first is the best template of a set, or -1.
func first(s resreq.Set) int {
	for t := range s.All() {
		return t
	}
	return -1
}
