package resreq

import "strings"

// Fact is what is certain of one resource of a host, at every moment of its life.
// The zero value is nothing.
type Fact struct {
	Presence Presence
	// Value is that of a resource which is present, or empty if it is not known. A Boolean's is "1".
	Value string
	// Never, if set, rules out values of a String whose own is not known.
	Never func(value string) bool
}

// Presence says whether a host has a resource.
type Presence int

// The kinds of presence.
const (
	Uncertain Presence = iota
	Absent
	Present
)

// Possible reports whether a host could ever satisfy the inside of a select[]. It errs
// towards yes, as [Index.Select] need not. facts is asked about every resource that is named.
func Possible(expr string, facts func(resource string) Fact) (bool, error) {
	p := prover{facts: facts}
	root, err := p.parse(expr)
	if err != nil || root < 0 {
		return true, err
	}
	return p.truth(root) != never, nil
}

// likelihood is ordered, so that min is "and" and max is "or".
type likelihood int

const (
	never likelihood = iota
	perhaps
	always
)

func certainly(so bool) likelihood {
	if so {
		return always
	}
	return never
}

type prover struct {
	parser
	facts func(string) Fact
}

func (p *prover) truth(id int32) likelihood {
	switch n := &p.nodes[id]; n.op {
	case opNot:
		return always - p.truth(n.left)
	case opAnd:
		return min(p.truth(n.left), p.truth(n.right))
	case opOr:
		return max(p.truth(n.left), p.truth(n.right))
	case opDefined:
		return [...]likelihood{Uncertain: perhaps, Absent: never, Present: always}[p.fact(n.left).Presence]
	case opEqual:
		return p.equal(n)
	case opUnequal:
		return always - p.equal(n)
	case opLess, opAtMost, opMore, opAtLeast:
		a, aKnown := p.number(n.left)
		b, bKnown := p.number(n.right)
		if aKnown && bKnown {
			return certainly(calculate(n.op, numberValue(a), numberValue(b)).truthy())
		}
	default:
		if x, known := p.number(id); known {
			return certainly(x != 0)
		}
		if p.fact(id).Presence == Absent {
			return never
		}
	}
	return perhaps
}

// fact knows nothing of what is not a name.
func (p *prover) fact(id int32) Fact {
	if n := &p.nodes[id]; n.op == opName {
		return p.facts(p.text(n))
	}
	return Fact{}
}

func (p *prover) number(id int32) (x float64, known bool) {
	if n := &p.nodes[id]; n.op == opNumber {
		return n.number, true
	}
	return quantity(p.fact(id).Value)
}

func (p *prover) equal(n *node) likelihood {
	left, right := p.fact(n.left), &p.nodes[n.right]
	word := p.text(right)
	x, isNumber := p.number(n.left)
	switch {
	case strings.EqualFold(word, "any") || strings.EqualFold(word, "local"):
	case isNumber && right.op == opNumber:
		return certainly(x == right.number)
	case isNumber && right.op != opQuoted:
	case left.Value != "":
		return certainly(left.Value == word)
	case left.Presence == Absent && (right.op != opNumber || right.number != 0):
		return never
	case left.Never != nil && left.Never(word):
		return never
	}
	return perhaps
}
