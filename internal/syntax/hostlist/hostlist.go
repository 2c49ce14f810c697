// Package hostlist reads Slurm's lists of hosts, such as "c[01-03,7],r[1-2]n[1-4]",
// and compares host names.
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The limits on a list, a few bytes of which can stand for any number of names.
// Slurm itself allows a cluster 65,536.
const (
	maxNames  = 100_000
	maxLength = 255
)

// ErrTooMany is the cause where a list is well formed as far as it was read.
var ErrTooMany = fmt.Errorf("has over %d names", maxNames)

// Expand gives the names in order, repeats included. Its error is a sentence
// whose subject is the list.
func Expand(list string) ([]string, error) {
	var names []string
	for rest := list; rest != ""; {
		p, after, err := cutPattern(rest, maxNames-len(names))
		if err != nil {
			return nil, fmt.Errorf("%.40q %w", list, err)
		}
		names, rest = p.appendNames(names, ""), after
	}
	return names, nil
}

// pattern is an item of a list, such as "r[1-2]n[1-4]-ib".
type pattern struct {
	groups []group
	suffix string
}

// group is a pair of brackets, and the text before it.
type group struct {
	prefix string
	spans  []span
}

// span is "7" or "01-12". Its numbers have at least width digits.
type span struct {
	first       uint64
	size, width int
}

// cutPattern reads a list's first item, which may stand for at most room names. It
// counts them without making them, so an item that is too large costs no memory.
func cutPattern(list string, room int) (p pattern, rest string, err error) {
	count, length := 1, 0
	rest = list
	for {
		text, mark := rest, byte(',')
		if i := strings.IndexAny(rest, "[],"); i >= 0 {
			text, mark, rest = rest[:i], rest[i], rest[i+1:]
		} else {
			rest = ""
		}
		length += len(text)
		switch {
		case length > maxLength:
			return p, "", fmt.Errorf("has a name of over %d bytes", maxLength)
		case length > 0 && count > room:
			return p, "", ErrTooMany
		case mark == ']':
			return p, "", errors.New("lacks a [")
		case mark == ',':
			p.suffix = text
			return p, rest, nil
		}
		ranges, after, closed := strings.Cut(rest, "]")
		if !closed {
			return p, "", errors.New("lacks a ]")
		}
		spans, size, digits, err := parseSpans(ranges, room/count)
		if err != nil {
			return p, "", err
		}
		p.groups = append(p.groups, group{text, spans})
		count, length, rest = count*size, length+digits, after
	}
}

// parseSpans reads "01-03,7". It also gives how many numbers that is, and the
// digits of the longest.
func parseSpans(ranges string, room int) (spans []span, size, digits int, err error) {
	for text := range strings.SplitSeq(ranges, ",") {
		from, to, ranged := strings.Cut(text, "-")
		if !ranged {
			to = from
		}
		// A cloud may end a host's name in many digits.
		first, firstErr := strconv.ParseUint(from, 10, 64)
		last, lastErr := strconv.ParseUint(to, 10, 64)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, 0, 0, fmt.Errorf("has %.40q, which is not a range", text)
		}
		if last-first >= uint64(room-size) {
			return nil, 0, 0, ErrTooMany
		}
		s := span{first: first, size: int(last-first) + 1, width: len(from)}
		spans, size, digits = append(spans, s), size+s.size, max(digits, len(from), len(to))
	}
	return spans, size, digits, nil
}

func (p pattern) appendNames(names []string, stem string) []string {
	if len(p.groups) == 0 {
		if name := stem + p.suffix; name != "" {
			names = append(names, name)
		}
		return names
	}
	g, tail := p.groups[0], pattern{p.groups[1:], p.suffix}
	for _, s := range g.spans {
		for i := range uint64(s.size) {
			names = tail.appendNames(names, fmt.Sprintf("%s%s%0*d", stem, g.prefix, s.width, s.first+i))
		}
	}
	return names
}
