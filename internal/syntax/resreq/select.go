package resreq

import (
	"strings"
	"sync"
)

// Select finds the templates whose new hosts would satisfy an expression, the
// inside of a select[]. On an error it finds none. It does not allocate.
//
// An attribute that a template lacks is false, equals 0 and nothing else, and
// is neither more nor less than anything. A condition on what only a running
// host can report, such as r1m, never excludes a template, negated or not. A
// template with an exclusive attribute is found only by an expression that
// names it; a blank expression finds all the others.
func (ix *Index) Select(expr string, dst Set) error {
	m := matchers.Get().(*matcher)
	err := m.run(ix, expr, dst)
	matchers.Put(m)
	return err
}

var matchers = sync.Pool{New: func() any { return new(matcher) }}

// matcher is the working memory of one Select.
type matcher struct {
	parser
	ix    *Index
	named []int // the exclusive columns that the expression names
	spare []Set // by depth
}

func (m *matcher) run(ix *Index, expr string, dst Set) error {
	root, err := m.parse(expr)
	if err != nil {
		clear(dst)
		return err
	}
	m.ix, m.named = ix, m.named[:0]
	for i := range m.nodes {
		if n := &m.nodes[i]; n.op == opName {
			id := ix.find(m.text(n))
			n.column = int32(id)
			if ix.columns[id].reserves && !n.maybeString {
				m.named = append(m.named, id)
			}
		}
	}
	if root < 0 {
		dst.CopyFrom(ix.all)
	} else {
		m.match(root, true, 0, dst)
	}
	if len(ix.exclusive) > 0 {
		ix.dropExclusive(m.named, dst)
	}
	return nil
}

// match finds the templates for which a node may have the wanted truth value.
// Negation is pushed down to the leaves, so that an unknown value can match both a
// condition and its negation.
func (m *matcher) match(id int32, want bool, depth int, dst Set) {
	n := &m.nodes[id]
	switch n.op {
	case opNot:
		m.match(n.left, !want, depth, dst)
	case opAnd, opOr:
		other := m.spareSet(depth)
		m.match(n.left, want, depth, dst)
		m.match(n.right, want, depth+1, other)
		if (n.op == opAnd) == want {
			dst.And(other)
		} else {
			dst.Or(other)
		}
	default:
		c := m.lookUp(n, dst)
		if c == nil {
			m.oneByOne(id, want, dst)
			return
		}
		if want == (n.op == opUnequal) {
			dst.invert(m.ix.all)
		}
		dst.Or(c.unknown)
	}
}

// lookUp answers a condition on one attribute from its column, taking != for
// ==. It returns nil if the condition is not that simple.
func (m *matcher) lookUp(n *node, dst Set) *column {
	if n.op == opName {
		c := m.columnOf(n)
		dst.CopyFrom(c.truthy)
		return c
	}
	left, right := &m.nodes[n.left], &m.nodes[n.right]
	if left.op != opName {
		return nil
	}
	c := m.columnOf(left)
	switch {
	case n.op == opDefined:
		dst.CopyFrom(c.defined)
	case n.op.isEquality() && m.isWildcard(left, right):
		dst.CopyFrom(m.ix.all)
	case n.op.isEquality() && right.op == opNumber:
		c.compare(opEqual, right.number, dst)
		if right.number == 0 {
			dst.Or(c.absent)
		}
		c.addEqualText(m.text(right), dst)
	case n.op.isEquality() && (right.op == opQuoted || len(c.numbers.values) == 0):
		clear(dst)
		c.addEqualText(m.text(right), dst)
	case n.op.isComparison() && right.op == opNumber:
		c.compare(n.op, right.number, dst)
	default:
		return nil
	}
	return c
}

func (c *column) compare(o op, x float64, dst Set) {
	atLeast, above := c.numbers.split(x)
	switch o {
	case opMore:
		dst.CopyFrom(above)
	case opAtLeast:
		dst.CopyFrom(atLeast)
	case opLess:
		dst.CopyFrom(c.numbers.sets[0])
		dst.AndNot(atLeast)
	case opAtMost:
		dst.CopyFrom(c.numbers.sets[0])
		dst.AndNot(above)
	default:
		dst.CopyFrom(atLeast)
		dst.AndNot(above)
	}
}

func (c *column) addEqualText(s string, dst Set) {
	if holders, ok := c.texts[s]; ok {
		dst.Or(holders)
	}
}

// isWildcard recognises type==any, and type==local where nobody has said what is local.
func (m *matcher) isWildcard(left, right *node) bool {
	name, word := m.text(left), m.text(right)
	return left.op == opName &&
		(strings.EqualFold(word, "any") || strings.EqualFold(word, "local")) &&
		(strings.EqualFold(name, "type") || strings.EqualFold(name, "model"))
}

func (m *matcher) columnOf(n *node) *column { return m.ix.columns[n.column] }

func (m *matcher) spareSet(depth int) Set {
	for len(m.spare) <= depth {
		m.spare = append(m.spare, nil)
	}
	if len(m.spare[depth]) != len(m.ix.all) {
		m.spare[depth] = m.ix.NewSet()
	}
	return m.spare[depth]
}
