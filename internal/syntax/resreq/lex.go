package resreq

import (
	"strconv"
	"strings"
)

// op is the kind of a token, and of the node that is made from it.
type op uint8

const (
	opEnd op = iota
	opInvalid
	opOpen
	opClose

	opName
	opNumber
	opQuoted
	opWord // begins with a digit and is no number, as in "2xlarge"

	opNot
	opNegate
	opDefined

	opOr
	opAnd
	opEqual
	opUnequal
	opLess
	opAtMost
	opMore
	opAtLeast
	opAdd
	opSubtract
	opMultiply
	opDivide
)

// precedence is 0 for all but the binary operators.
var precedence = [opDivide + 1]int{
	opOr: 1, opAnd: 2,
	opEqual: 3, opUnequal: 3,
	opLess: 4, opAtMost: 4, opMore: 4, opAtLeast: 4,
	opAdd: 5, opSubtract: 5,
	opMultiply: 6, opDivide: 6,
}

func (o op) isEquality() bool   { return o == opEqual || o == opUnequal }
func (o op) isComparison() bool { return opEqual <= o && o <= opAtLeast }

var wordByte = func() (table [256]bool) {
	for b := range table {
		table[b] = 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '.' || b >= 0x80
	}
	return table
}()

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
func isSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

// lexer holds one token of an expression: src[start:end].
type lexer struct {
	src        string
	token      op
	start, end int
	number     float64
	// passed is where the token before it ended.
	passed int
}

func (l *lexer) next() {
	src, i := l.src, l.end
	l.passed = i
	for i < len(src) && isSpace(src[i]) {
		i++
	}
	l.start = i
	if i == len(src) {
		l.token, l.end = opEnd, i
		return
	}
	first := src[i]
	if !wordByte[first] {
		var width int
		l.token, width = symbol(src[i:])
		l.end = i + width
		return
	}
	i++
	for i < len(src) && wordByte[src[i]] {
		i++
	}
	l.token, l.end = opName, i
	if isDigit(first) || first == '.' {
		var ok bool
		l.token = opWord
		l.number, ok = quantity(src[l.start:i])
		if ok {
			l.token = opNumber
		}
	}
}

// symbol reads the operator or the quoted string that s begins with.
func symbol(s string) (token op, width int) {
	either := func(second byte, with, without op) (op, int) {
		if len(s) > 1 && s[1] == second {
			return with, 2
		}
		return without, 1
	}
	switch s[0] {
	case '&':
		return either('&', opAnd, opInvalid)
	case '|':
		return either('|', opOr, opInvalid)
	case '=':
		return either('=', opEqual, opEqual)
	case '!':
		return either('=', opUnequal, opNot)
	case '<':
		return either('=', opAtMost, opLess)
	case '>':
		return either('=', opAtLeast, opMore)
	case '(':
		return opOpen, 1
	case ')':
		return opClose, 1
	case '+':
		return opAdd, 1
	case '-':
		return opSubtract, 1
	case '*':
		return opMultiply, 1
	case '/':
		return opDivide, 1
	case '\'', '"':
		if n := strings.IndexByte(s[1:], s[0]); n >= 0 {
			return opQuoted, n + 2
		}
	}
	return opInvalid, 1
}

// quantity reads a number that is not negative. With a unit it is a size, and
// is given in MB.
func quantity(s string) (float64, bool) {
	const exactDigits = 15
	whole, i := 0, 0
	for ; i < len(s) && i < exactDigits && isDigit(s[i]); i++ {
		whole = whole*10 + int(s[i]-'0')
	}
	if i == len(s) {
		return float64(whole), i > 0
	}
	for i < len(s) && (isDigit(s[i]) || s[i] == '.') {
		i++
	}
	x, err := strconv.ParseFloat(s[:i], 64)
	if err != nil {
		return 0, false
	}
	unit := s[i:]
	if unit == "" {
		return x, true
	}
	power := strings.IndexByte("kmgtpe", unit[0]|0x20)
	if power < 0 || len(unit) > 2 || len(unit) == 2 && unit[1]|0x20 != 'b' {
		return 0, false
	}
	return x * float64(uint64(1)<<(10*power)) / 1024, true
}
