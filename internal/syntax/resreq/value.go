package resreq

import "math"

type kind uint8

const (
	absent  kind = iota // the template lacks it, or it cannot be computed
	unknown             // only a running host can tell
	number
	text
)

// value is what an attribute or an expression comes to for one template.
type value struct {
	kind    kind
	boolean bool
	number  float64
	text    string
}

func numberValue(x float64) value {
	if math.IsNaN(x) {
		return value{}
	}
	return value{kind: number, number: x}
}

func truthValue(b bool) value {
	if b {
		return numberValue(1)
	}
	return numberValue(0)
}

func (v value) truthy() bool { return v.number != 0 || v.text != "" }

// defined follows LSF, where a host either has a Boolean resource or lacks it.
func (v value) defined() bool { return v.kind >= number && (!v.boolean || v.truthy()) }

func (v value) not() value {
	if v.kind == unknown {
		return v
	}
	return truthValue(!v.truthy())
}

// oneByOne is match for what no column can answer, such as arithmetic.
func (m *matcher) oneByOne(id int32, want bool, dst Set) {
	clear(dst)
	for i := range m.ix.size {
		if v := m.value(id, i); v.kind == unknown || v.truthy() == want {
			dst.Add(i)
		}
	}
}

// value evaluates a node for template i.
func (m *matcher) value(id int32, i int) value {
	switch n := &m.nodes[id]; n.op {
	case opName:
		return m.columnOf(n).values[i]
	case opNumber:
		return numberValue(n.number)
	case opQuoted, opWord:
		return value{kind: text, text: m.text(n)}
	case opNot:
		return m.value(n.left, i).not()
	case opNegate:
		return calculate(opSubtract, numberValue(0), m.value(n.left, i))
	case opDefined:
		v := m.value(n.left, i)
		if v.kind == unknown {
			return v
		}
		return truthValue(v.defined())
	case opOr:
		return either(m.value(n.left, i), m.value(n.right, i))
	case opAnd:
		return either(m.value(n.left, i).not(), m.value(n.right, i).not()).not()
	case opEqual:
		return m.equal(n, i)
	case opUnequal:
		return m.equal(n, i).not()
	default:
		return calculate(n.op, m.value(n.left, i), m.value(n.right, i))
	}
}

func either(a, b value) value {
	switch {
	case a.truthy() || b.truthy():
		return truthValue(true)
	case a.kind == unknown || b.kind == unknown:
		return value{kind: unknown}
	}
	return truthValue(false)
}

// equal compares by the type of the left side. If that is a string, the right side
// is taken as written, so zone==us-east-1a needs no quotes.
func (m *matcher) equal(n *node, i int) value {
	a, right := m.value(n.left, i), &m.nodes[n.right]
	switch {
	case m.isWildcard(&m.nodes[n.left], right):
		return truthValue(true)
	case a.kind == text:
		return truthValue(a.text == m.text(right))
	case a.kind == absent:
		return truthValue(right.op == opNumber && right.number == 0)
	}
	return calculate(opEqual, a, m.value(n.right, i))
}

func calculate(o op, a, b value) value {
	if a.kind == unknown || b.kind == unknown && a.kind == number {
		return value{kind: unknown}
	}
	numbers := a.kind == number && b.kind == number
	x, y := a.number, b.number
	switch {
	case o == opEqual:
		return truthValue(numbers && x == y)
	case o == opLess:
		return truthValue(numbers && x < y)
	case o == opAtMost:
		return truthValue(numbers && x <= y)
	case o == opMore:
		return truthValue(numbers && x > y)
	case o == opAtLeast:
		return truthValue(numbers && x >= y)
	case numbers && o == opAdd:
		return numberValue(x + y)
	case numbers && o == opSubtract:
		return numberValue(x - y)
	case numbers && o == opMultiply:
		return numberValue(x * y)
	case numbers && y != 0:
		return numberValue(x / y)
	}
	return value{}
}
