// Package problem describes what is wrong with a line of a site's files. The
// parsers, the configuration and the daemon's API all report in this one form.
package problem

import (
	"fmt"
	"strings"
	"unicode"
)

// Severity says whether a file with the problem can still be used.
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
	// For a variable it is "environment". A parser leaves it to its caller.
	File string `json:"file"`
	// Line is 0 where no line is at fault.
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Errorf is a problem for which the file is refused.
func Errorf(line int, format string, args ...any) Problem {
	return Problem{Severity: Error, Line: line, Message: fmt.Sprintf(format, args...)}
}

// Warnf is a problem with which the file can still be used.
func Warnf(line int, format string, args ...any) Problem {
	return Problem{Severity: Warning, Line: line, Message: fmt.Sprintf(format, args...)}
}

// IsError reports whether the file must be refused.
func (p Problem) IsError() bool { return p.Severity == Error }

// String reads as in "lsf.conf:3: warning: ...", and is always one line.
func (p Problem) String() string {
	where := p.File
	if p.Line > 0 {
		where = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return Printable(fmt.Sprintf("%s: %s: %s", where, p.Severity, p.Message))
}

// Printable keeps a file's text from steering a terminal or forging a log line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
