package resreq

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Ways are a job's alternatives, in the order that LSF tries them. There is at least one.
type Ways []Way

// Way is one alternative. A simple requirement has one term, and a compound one has several.
type Way struct {
	Terms []Term
	// Delay is how long the job pends before LSF tries this way.
	Delay time.Duration
}

// Term is what some of a job's slots ask for.
type Term struct {
	// Slots is 0 for those that the other terms leave.
	Slots int
	Requirement
}

// maxWays bounds the alternatives of a requirement, and the terms of each.
const maxWays = 64

var errTooManyWays = fmt.Errorf("it has more than %d alternatives or terms", maxWays)

// Parse reads a requirement. It may be simple, compound as in "1*{...} + 8*{...}",
// or alternatives of those, as in "{...} || {...}@10".
func Parse(text string) (Ways, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the requirement is %d bytes long, and the limit is %d", len(text), maxLength)
	}
	return parseWays(text, 0)
}

var (
	opensGroup = regexp.MustCompile(`^\s*(?:(\d+)\s*\*\s*)?\{`)
	afterGroup = regexp.MustCompile(`^\s*(?:@\s*(\d{1,7})\b)?\s*((?i:same)\s*\[[^\]]*\])?\s*(\+|\|\||$)`)
)

func parseWays(text string, depth int) (all Ways, err error) {
	if !opensGroup.MatchString(text) {
		return simpleWays(text)
	}
	if depth == maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	sum := Ways{{}}
	for rest, joint := text, "+"; joint != ""; {
		var g Ways
		g, joint, rest, err = cutGroup(rest, depth)
		if err != nil {
			return nil, err
		}
		if len(all)+len(sum)*len(g) > maxWays {
			return nil, errTooManyWays
		}
		sum = sum.plus(g)
		if slices.ContainsFunc(sum, func(w Way) bool { return len(w.Terms) > maxWays }) {
			return nil, errTooManyWays
		}
		if joint != "+" {
			all, sum = append(all, sum...), Ways{{}}
		}
	}
	return all, nil
}

func simpleWays(text string) (Ways, error) {
	alternatives, err := parseSimple(text)
	var ways Ways
	for _, r := range alternatives {
		ways = append(ways, Way{Terms: []Term{{Requirement: r}}})
	}
	return ways, err
}

// cutGroup reads "N*{...}@D same[...]", and the "+" or "||" after it, if any.
func cutGroup(text string, depth int) (ways Ways, joint, rest string, err error) {
	opening := opensGroup.FindStringSubmatch(text)
	if opening == nil {
		return nil, "", "", fmt.Errorf("expected {...} or N*{...}, found %q", clip(strings.TrimSpace(text)))
	}
	body, rest, closed := cutBraces(text[len(opening[0]):])
	if !closed {
		return nil, "", "", errors.New(`a "{" is not closed`)
	}
	closing := afterGroup.FindStringSubmatch(rest)
	if closing == nil {
		return nil, "", "", fmt.Errorf(`expected "+" or "||" after "}", found %q`, clip(strings.TrimSpace(rest)))
	}
	slots, err := strconv.ParseInt(cmp.Or(opening[1], "0"), 10, 32)
	if err != nil || (slots == 0 && opening[1] != "") {
		return nil, "", "", fmt.Errorf("%q is not a number of slots", clip(opening[1]))
	}
	outer, err := parseSimple(closing[2])
	if err != nil {
		return nil, "", "", err
	}
	minutes, _ := strconv.Atoi(closing[1]) // it is a few digits, or none
	ways, err = parseWays(body, depth+1)
	for i := range ways {
		w := &ways[i]
		w.Delay = max(w.Delay, time.Duration(minutes)*time.Minute)
		for t := range w.Terms {
			w.Terms[t].Slots = cmp.Or(w.Terms[t].Slots, int(slots))
			w.Terms[t].Inherit(Requirement{Same: outer[0].Same})
		}
	}
	return ways, closing[3], rest[len(closing[0]):], err
}

// cutBraces splits what follows a "{" at the "}" that closes it.
func cutBraces(s string) (body, rest string, closed bool) {
	depth := 1
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\'', '"':
			i += strings.IndexByte(s[i+1:], s[i]) + 1
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return s[:i], s[i+1:], true
		}
	}
	return "", "", false
}

// plus gives each way the terms of each of the others.
func (ways Ways) plus(others Ways) (sum Ways) {
	for _, a := range ways {
		for _, b := range others {
			sum = append(sum, Way{slices.Concat(a.Terms, b.Terms), max(a.Delay, b.Delay)})
		}
	}
	return sum
}

// Selection is a select[] that holds for every host that some way could use.
func (ways Ways) Selection() string {
	var selections []string
	for _, w := range ways {
		for _, t := range w.Terms {
			selections = append(selections, t.Select)
		}
	}
	return Or(selections)
}

// Or joins select[] expressions. If one is empty, so is the result.
func Or(selections []string) string {
	selections = slices.Compact(slices.Sorted(slices.Values(selections)))
	switch {
	case len(selections) == 0 || selections[0] == "":
		return ""
	case len(selections) == 1:
		return selections[0]
	}
	return "(" + strings.Join(selections, ") || (") + ")"
}
