package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Severity says whether a problem refuses the configuration.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is something wrong with a site's files. Its message holds no secret.
type Problem struct {
	Severity Severity `json:"severity"`
	// File is relative to the configuration's folder where it lies under it.
	// For a variable it is "environment".
	File string `json:"file"`
	// Line is 0 where no line is at fault.
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// String reads as in "lsf.conf:3: warning: ...", and is always one line.
func (p Problem) String() string {
	where := p.File
	if p.Line > 0 {
		where = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return printable(fmt.Sprintf("%s: %s: %s", where, p.Severity, p.Message))
}

// Problems are grouped by file, and in order of line.
type Problems []Problem

// HasErrors reports whether the configuration must be refused.
func (all Problems) HasErrors() bool {
	return slices.ContainsFunc(all, func(p Problem) bool { return p.Severity == Error })
}

// tidied orders the problems, and drops the repeats that a file read for
// several providers gives. It is never nil, so that its JSON is a list.
func (all Problems) tidied() Problems {
	tidy, seen, rank := Problems{}, map[Problem]bool{}, map[string]int{}
	for _, p := range all {
		if _, ok := rank[p.File]; !ok {
			rank[p.File] = len(rank)
		}
		if !seen[p] {
			tidy, seen[p] = append(tidy, p), true
		}
	}
	slices.SortStableFunc(tidy, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(rank[a.File], rank[b.File]), cmp.Compare(a.Line, b.Line))
	})
	return tidy
}

// printable keeps a file's text from steering a terminal or forging a log line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
