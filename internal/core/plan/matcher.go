package plan

import (
	"encoding/binary"
	"slices"

	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// These bound a matcher's caches, for a queue in which all jobs differ.
const (
	maxSelections = 1 << 12
	maxShared     = 1 << 16
)

// matcher finds the templates that jobs may run on, and their classes.
type matcher struct {
	demand *demand
	tables *tables
	// known has the answers for the first few thousand selections.
	known map[selection]*resreq.Set
	// sets has each answer by its content, and classes each class, so that needs
	// share them. Even selections that all differ have few different answers.
	sets    map[string]*resreq.Set
	classes map[classKey]*class
	// found and key are buffers that only eligible uses.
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

func newMatcher(d *demand, tab *tables) matcher {
	return matcher{
		demand: d, tables: tab, found: tab.index.NewSet(),
		known: map[selection]*resreq.Set{}, sets: map[string]*resreq.Set{}, classes: map[classKey]*class{},
	}
}

// eligible gives the templates that a queue allows and a job's select[] accepts.
// The set is shared, and must not be changed.
func (m *matcher) eligible(q *queue, text string) *resreq.Set {
	if set, ok := m.known[selection{q, text}]; ok {
		return set
	}
	_ = m.tables.index.Select(m.demand.withQueueSelection(q, text), m.found) // what cannot be read matches nothing; Why says so
	m.found.And(q.hosts)
	m.key = m.key[:0]
	for _, word := range m.found {
		m.key = binary.LittleEndian.AppendUint64(m.key, word)
	}
	set, ok := m.sets[string(m.key)]
	if !ok {
		set = new(slices.Clone(m.found))
		if len(m.sets) < maxShared {
			m.sets[string(m.key)] = set
		}
	}
	if len(m.known) < maxSelections {
		m.known[selection{q, text}] = set
	}
	return set
}

func (m *matcher) class(t traits, eligible *resreq.Set) *class {
	c, ok := m.classes[classKey{t, eligible}]
	if !ok {
		c = &class{t, *eligible}
		if len(m.classes) < maxShared {
			m.classes[classKey{t, eligible}] = c
		}
	}
	return c
}
