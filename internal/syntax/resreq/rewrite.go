package resreq

import (
	"slices"
	"strings"
)

// Condition is what "&&", "||" and "!" join in a select[]: a comparison, a name, or defined().
type Condition struct {
	// Names are the resources that it reads, in lower case.
	Names []string
	// Word is what one resource is held against with == or !=, unless that is a number.
	Word string
	// Unequal says that the comparison is !=, and Flag that the condition is a name alone.
	Unequal, Flag bool
	// Wanted is the truth value that helps the whole expression to hold.
	Wanted bool
}

// Rewrite replaces each condition for which change gives a text. An expression
// that cannot be read is left as it is.
func Rewrite(expr string, change func(Condition) string) string {
	r := rewriter{change: change}
	root, err := r.parse(expr)
	if err != nil || root < 0 {
		return expr
	}
	r.walk(root, true)
	if r.done == 0 {
		return expr
	}
	return r.out.String() + expr[r.done:]
}

// Conditions lists those of an expression.
func Conditions(expr string) (all []Condition) {
	Rewrite(expr, func(c Condition) string {
		all = append(all, c)
		return ""
	})
	return all
}

// Truth is a condition that always has one value.
func Truth(holds bool) string {
	if holds {
		return "1"
	}
	return "0"
}

// IsBuiltIn reports whether every host has a resource, which is given in lower case.
func IsBuiltIn(name string) bool {
	return aliases[name] != "" || slices.Contains(unmeasured, name) || slices.Contains(described, name)
}

// described are the static resources that LSF works out for each host.
var described = []string{"type", "model", "hname", "ncpus", "ncores", "nprocs", "nthreads", "ndisks", "ngpus", "cpuf", "rexpri"}

type rewriter struct {
	parser
	change func(Condition) string
	// out is the text up to done, rewritten.
	out  strings.Builder
	done int
}

func (r *rewriter) walk(id int32, wanted bool) {
	n := &r.nodes[id]
	switch n.op {
	case opNot:
		r.walk(n.left, !wanted)
	case opAnd, opOr:
		r.walk(n.left, wanted)
		r.walk(n.right, wanted)
	case opNumber, opQuoted:
	default:
		c := Condition{Wanted: wanted, Flag: n.op == opName, Unequal: n.op == opUnequal}
		if right := &r.nodes[n.right]; n.op.isEquality() && r.nodes[n.left].op == opName && right.op != opNumber {
			c.Names, c.Word = r.names(nil, n.left), r.text(right)
		} else {
			c.Names = r.names(nil, id)
		}
		if text := r.change(c); text != "" {
			r.out.WriteString(r.src[r.done:n.start])
			r.out.WriteString(text)
			r.done = int(n.end)
		}
	}
}

func (r *rewriter) names(list []string, id int32) []string {
	switch n := &r.nodes[id]; n.op {
	case opName:
		return append(list, strings.ToLower(r.text(n)))
	case opNumber, opQuoted, opWord:
		return list
	case opNot, opNegate, opDefined:
		return r.names(list, n.left)
	default:
		return r.names(r.names(list, n.left), n.right)
	}
}
