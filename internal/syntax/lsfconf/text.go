// Package lsfconf reads the two syntaxes of LSF's text files: KEY=value lines,
// as in lsf.conf, and Begin/End sections, as in lsb.queues. It knows no key's
// meaning. Everything keeps its line, and reading goes on past a fault.
package lsfconf

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// Text is [textfile.UnixText], but refuses what is not text. Bytes that are not
// UTF-8 become U+FFFD, since the values go to clouds that accept nothing else.
func Text(data []byte) (string, error) {
	text := textfile.UnixText(data)
	if strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not text, or is UTF-16 with no byte order mark; save it as UTF-8")
	}
	return strings.ToValidUTF8(text, string(unicode.ReplacementChar)), nil
}

// line is a statement: trimmed, without comments, and with its continuations.
type line struct {
	number int
	text   string
}

// maxProblems keeps a file of the wrong kind from giving a problem for every line.
const maxProblems = 50

type parser struct {
	problems []problem.Problem
	// comment is the line of a "/*" that is still open, or 0.
	comment int
}

func (p *parser) errorf(number int, format string, args ...any) {
	p.add(problem.Errorf(number, format, args...))
}

func (p *parser) warnf(number int, format string, args ...any) {
	p.add(problem.Warnf(number, format, args...))
}

// add takes a problem, which must quote no value: one may be a secret.
func (p *parser) add(found problem.Problem) {
	switch {
	case len(p.problems) < maxProblems:
		p.problems = append(p.problems, found)
	case len(p.problems) == maxProblems:
		found.Message = "there are more problems, which are not listed"
		p.problems = append(p.problems, found)
	case found.IsError():
		p.problems[maxProblems].Severity = problem.Error
	}
}

func (p *parser) sorted() []problem.Problem {
	listed := p.problems[:min(len(p.problems), maxProblems)]
	slices.SortStableFunc(listed, func(a, b problem.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return p.problems
}

// To LSF these two are not comments.
var (
	include  = regexp.MustCompile(`^#(?i:include)\s+"`)
	timeRule = regexp.MustCompile(`^#if\s.*\btime\s*\(`)
)

func (p *parser) lines(data []byte) []line {
	text, err := Text(data)
	if err != nil {
		p.errorf(1, "%v", err)
		return nil
	}
	var (
		lines         []line
		statement     strings.Builder
		number, first int
	)
	flush := func() {
		if text := trim(statement.String()); text != "" {
			lines = append(lines, line{first, text})
		}
		statement.Reset()
	}
	for raw := range strings.Lines(text) {
		number++
		if statement.Len() == 0 {
			first = number
		}
		p.warnOfDirective(number, trim(raw))
		kept := strings.TrimRightFunc(p.uncomment(number, raw), blank)
		kept, continued := strings.CutSuffix(kept, `\`)
		statement.WriteString(kept)
		// One line of a long list may be commented out, backslash and all.
		if !continued && (kept != "" || !strings.HasSuffix(trim(raw), `\`)) {
			flush()
		}
	}
	flush()
	if p.comment != 0 {
		p.errorf(p.comment, `this comment is never closed; end it with "*/"`)
	}
	return lines
}

func (p *parser) warnOfDirective(number int, text string) {
	switch {
	case include.MatchString(text):
		p.warnf(number, "#INCLUDE is not followed; put what ebroker should see in this file")
	case timeRule.MatchString(text):
		p.warnf(number, "time windows are not followed; every branch is read, and the last value of a key wins")
	}
}

// uncomment removes a line's comments. "#" starts one anywhere outside quotes,
// as in LSF. "//" and "/*" do so only where no URL or path could be meant.
func (p *parser) uncomment(number int, rest string) string {
	var kept strings.Builder
	last, spaced := byte(0), true // the last visible byte, and whether a space followed it
	for rest != "" {
		if p.comment != 0 {
			_, after, closed := strings.Cut(rest, "*/")
			if !closed {
				break
			}
			rest, p.comment = after, 0
			continue
		}
		n, apart := 1, spaced && last != '='
		switch c := rest[0]; {
		case c == '#', apart && strings.HasPrefix(rest, "//"):
			return kept.String()
		case apart && strings.HasPrefix(rest, "/* "), last == 0 && strings.HasPrefix(rest, "/*"):
			rest, p.comment = rest[2:], number
			continue
		case strings.HasPrefix(rest, `\#`):
			rest = rest[1:]
		case c == '"', c == '\'' && (spaced || last == '='):
			// A quote with no partner is an apostrophe.
			n += strings.IndexByte(rest[1:], c) + 1
		}
		spaced = rest[0] == ' ' || rest[0] == '\t'
		if !spaced {
			last = rest[n-1]
		}
		kept.WriteString(rest[:n])
		rest = rest[n:]
	}
	return kept.String()
}

// blank is true of spaces, and of the zero-width characters that editors and web
// pages leave.
func blank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func trim(text string) string { return strings.TrimFunc(text, blank) }
