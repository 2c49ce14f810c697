// Package lsfconf reads the two syntaxes of LSF's text files: KEY=value lines,
// as in lsf.conf, and Begin/End sections, as in lsb.queues. It knows no key's
// meaning. Everything keeps its line, and reading goes on past a fault.
package lsfconf

import (
	"cmp"
	"errors"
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
	file   string
	number int
	text   string
}

// problem must quote no value: one may be a secret.
func (l line) problem(format string, args ...any) problem.Problem {
	found := problem.Warnf(l.number, format, args...)
	found.File = l.file
	return found
}

// maxProblems keeps a file of the wrong kind from giving a problem for every line.
const maxProblems = 50

type parser struct {
	Reader
	problems []problem.Problem
	// comment is the line of a "/*" that is still open, or 0.
	comment int

	statements []line
	// start is where the statement that is being continued began.
	start     line
	statement strings.Builder

	choices []*choice
	// including are the files whose #INCLUDE is being followed.
	including               []string
	includes, includedBytes int
}

func (p *parser) errorf(at line, format string, args ...any) {
	p.add(at.problem(format, args...), true)
}

func (p *parser) warnf(at line, format string, args ...any) {
	p.add(at.problem(format, args...), false)
}

// strayf tells of a line that is left out.
func (p *parser) strayf(l line, format string, args ...any) {
	p.add(l.problem(format, args...), p.matters(l.text))
}

func (p *parser) matters(text string) bool { return p.Matters == nil || p.Matters(text) }

func (p *parser) add(found problem.Problem, isError bool) {
	if isError {
		found.Severity = problem.Error
	}
	if len(p.problems) < maxProblems {
		p.problems = append(p.problems, found)
		return
	}
	switch {
	case len(p.problems) == maxProblems && !isError:
		found.Message = "there are more problems, which are not listed"
		p.problems = append(p.problems, found)
	case len(p.problems) == maxProblems:
		found.Message += " (there may be more problems, which are not listed)"
		p.problems = append(p.problems, found)
	case isError && !p.problems[maxProblems].IsError():
		p.problems = p.problems[:maxProblems]
		p.add(found, true)
	}
}

func (p *parser) sorted() []problem.Problem {
	listed := p.problems[:min(len(p.problems), maxProblems)]
	slices.SortStableFunc(listed, func(a, b problem.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return p.problems
}

func (p *parser) lines(data []byte) []line {
	p.scan(p.Path, data)
	return p.statements
}

// scan adds the statements of one file that are in force.
func (p *parser) scan(file string, data []byte) {
	text, err := Text(data)
	if err != nil {
		p.errorf(line{file: file, number: 1}, "%v", err)
		return
	}
	outer, number := len(p.choices), 0
	for raw := range strings.Lines(text) {
		number++
		l := line{file, number, trim(raw)}
		if p.comment == 0 && p.directive(l, outer) {
			continue
		}
		if len(p.choices) > 0 && !strings.HasPrefix(l.text, "#") && p.matters(l.text) {
			p.guard()
		}
		if !p.skipping() {
			p.take(l, raw)
		}
	}
	p.flush()
	p.closeChoices(outer)
	if p.comment != 0 {
		p.errorf(line{file: file, number: p.comment}, `this comment is never closed; end it with "*/"`)
		p.comment = 0
	}
}

// take adds a line to the statement, and ends that unless it is continued.
func (p *parser) take(l line, raw string) {
	if p.statement.Len() == 0 {
		p.start = l
	}
	kept := strings.TrimRightFunc(p.uncomment(l.number, raw), blank)
	kept, continued := strings.CutSuffix(kept, `\`)
	p.statement.WriteString(kept)
	// One line of a long list may be commented out, backslash and all.
	if !continued && (kept != "" || !strings.HasSuffix(l.text, `\`)) {
		p.flush()
	}
}

func (p *parser) flush() {
	if text := trim(p.statement.String()); text != "" {
		p.statements = append(p.statements, line{p.start.file, p.start.number, text})
	}
	p.statement.Reset()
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
