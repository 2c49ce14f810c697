package plan

import (
	"encoding/binary"
	"slices"

	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// remembered bounds what a matcher keeps of jobs that all differ.
const remembered = 1 << 16

// matcher finds the templates that jobs may run on, and their classes.
type matcher struct {
	demand *demand
	menu   *menu
	// known remembers the first few thousand selections. Where there are more,
	// they seldom repeat, but their answers still do: sets has each by content.
	known   map[selection]*resreq.Set
	sets    map[string]*resreq.Set
	classes map[classKey]*class
	// found and key are scratch space.
	found resreq.Set
	key   []byte
}

type selection struct {
	queue *queue
	text  string
}

type classKey struct {
	traits
	eligible *resreq.Set
}

func newMatcher(d *demand, m *menu) matcher {
	return matcher{
		demand: d, menu: m, found: m.index.NewSet(),
		known: map[selection]*resreq.Set{}, sets: map[string]*resreq.Set{}, classes: map[classKey]*class{},
	}
}

func (m *matcher) eligible(q *queue, text string) *resreq.Set {
	if set, ok := m.known[selection{q, text}]; ok {
		return set
	}
	_ = m.menu.index.Select(m.demand.selectFor(q, text), m.found) // what cannot be read matches nothing; Why says so
	m.found.And(q.hosts)
	m.key = m.key[:0]
	for _, word := range m.found {
		m.key = binary.LittleEndian.AppendUint64(m.key, word)
	}
	set, ok := m.sets[string(m.key)]
	if !ok {
		set = new(slices.Clone(m.found))
		if len(m.sets) < remembered {
			m.sets[string(m.key)] = set
		}
	}
	if len(m.known) < remembered/16 {
		m.known[selection{q, text}] = set
	}
	return set
}

func (m *matcher) class(t traits, eligible *resreq.Set) *class {
	c, ok := m.classes[classKey{t, eligible}]
	if !ok {
		c = &class{t, *eligible}
		if len(m.classes) < remembered {
			m.classes[classKey{t, eligible}] = c
		}
	}
	return c
}
