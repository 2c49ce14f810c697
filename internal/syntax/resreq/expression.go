package resreq

import (
	"fmt"
	"strings"
)

// Limits on what is read.
const (
	maxLength = 64 << 10
	maxDepth  = 64
)

// node is an operator or an operand. Nodes refer to each other by their place
// in one slice, which is reused, so that parsing allocates nothing.
type node struct {
	op op
	// maybeString marks a name on the right of == or !=, which may be a bare string.
	maybeString bool
	left, right int32
	start, end  int32 // its text, without quotes
	column      int32
	number      float64
}

// parser reads a select[] expression, with the operators and precedence of C.
type parser struct {
	lexer
	nodes       []node
	depth       int
	maybeString bool
	err         error
}

// parse returns the root of src, or -1 if src is blank.
func (p *parser) parse(src string) (root int32, err error) {
	if len(src) > maxLength {
		return 0, fmt.Errorf("the expression is %d bytes long, and the limit is %d", len(src), maxLength)
	}
	p.src, p.end, p.nodes, p.depth, p.maybeString, p.err = src, 0, p.nodes[:0], 0, false, nil
	p.next()
	if p.token == opEnd {
		return -1, nil
	}
	root = p.binary(1)
	if p.token != opEnd {
		p.expected("an operator")
	}
	return root, p.err
}

// binary reads operands joined by operators of at least that precedence.
func (p *parser) binary(least int) int32 {
	start := p.start
	left := p.unary()
	for precedence[p.token] >= least {
		o, outer := p.token, p.maybeString
		p.next()
		if o.isEquality() {
			p.maybeString = !p.isLiteral(left)
		}
		right := p.binary(precedence[o] + 1)
		p.maybeString = outer
		if o.isComparison() && p.isLiteral(left) && !p.isLiteral(right) {
			o, left, right = mirrored[o], right, left
		}
		left = p.add(o, start, left, right)
	}
	return left
}

// mirrored is each comparison with its sides exchanged.
var mirrored = [...]op{
	opEqual: opEqual, opUnequal: opUnequal,
	opLess: opMore, opAtMost: opAtLeast, opMore: opLess, opAtLeast: opAtMost,
}

func (p *parser) isLiteral(id int32) bool {
	return p.nodes[id].op == opNumber || p.nodes[id].op == opQuoted
}

func (p *parser) unary() int32 {
	switch p.token {
	case opName, opNumber, opQuoted:
		return p.operand()
	case opWord:
		if p.maybeString {
			return p.operand()
		}
		p.fail("%q is not a number, or a size such as 16GB", clip(p.src[p.start:p.end]))
	case opOpen, opNot, opSubtract:
		return p.nested()
	default:
		p.expected("a name or a value")
	}
	return p.add(opInvalid, p.start, 0, 0)
}

func (p *parser) nested() (id int32) {
	o, start := p.token, p.start
	p.depth++
	if p.depth > maxDepth {
		p.fail("it is nested more than %d deep", maxDepth)
	}
	p.next()
	switch o {
	case opOpen:
		id = p.binary(1)
		p.skip(opClose, `")"`)
	case opNot:
		id = p.add(opNot, start, p.unary(), 0)
	default:
		id = p.add(opNegate, start, p.unary(), 0)
	}
	p.depth--
	return id
}

func (p *parser) operand() int32 {
	o, start, number := p.token, p.start, p.number
	p.next()
	if o == opName && p.token == opOpen && strings.EqualFold(p.src[start:p.passed], "defined") {
		p.next()
		nameStart := p.start
		p.skip(opName, "a name")
		name := p.add(opName, nameStart, 0, 0)
		p.skip(opClose, `")"`)
		return p.add(opDefined, start, name, 0)
	}
	id := p.add(o, start, 0, 0)
	n := &p.nodes[id]
	n.number = number
	if o == opQuoted {
		n.start, n.end = n.start+1, n.end-1
	}
	return id
}

// add makes a node of the text from start up to the present token.
func (p *parser) add(o op, start int, left, right int32) int32 {
	p.nodes = append(p.nodes, node{})
	id := len(p.nodes) - 1
	n := &p.nodes[id]
	n.op, n.maybeString, n.left, n.right, n.start, n.end = o, p.maybeString, left, right, int32(start), int32(p.passed)
	return int32(id)
}

func (p *parser) text(n *node) string { return p.src[n.start:n.end] }

func (p *parser) skip(token op, what string) {
	if p.token != token {
		p.expected(what)
	}
	p.next()
}

func (p *parser) expected(what string) {
	switch found := p.src[p.start:p.end]; {
	case p.token == opEnd:
		p.fail("expected %s, found the end", what)
	case found == "'" || found == `"`:
		p.fail("the quote is not closed")
	default:
		p.fail("expected %s, found %q", what, clip(found))
	}
}

// fail keeps the first error, and skips to the end so that parsing unwinds.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("select[%s], column %d: %s", clip(p.src), p.start+1, fmt.Sprintf(format, args...))
	}
	p.token, p.start, p.end = opEnd, len(p.src), len(p.src)
}

// clip shortens a user's text for a message.
func clip(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}
