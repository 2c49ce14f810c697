package lsfconf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// Section is what stands between "Begin Name" and "End Name". It has Settings
// if any of its lines is KEY=value, and is otherwise a table.
type Section struct {
	// Name is as written; see [Section.Is].
	Name string
	// Line and EndLine are those of Begin and End. EndLine is 0 if End is missing.
	Line, EndLine int
	// File is that of Begin.
	File string

	Settings Settings

	// Columns are a table's headings, in upper case.
	Columns []string
	Rows    []Row
}

// Row is a line of a table. It has at least one field, and may have more or
// fewer than the table has columns.
type Row struct {
	Line int
	// Fields have lost their parentheses or quotes, so "()" is empty.
	Fields []string
	File   string
}

// Is compares the section's name, in any letter case.
func (s *Section) Is(name string) bool { return strings.EqualFold(s.Name, name) }

// Field gives a row's value in a column, or "" if there is none.
func (s *Section) Field(row Row, column string) string {
	if i := slices.Index(s.Columns, strings.ToUpper(column)); i >= 0 && i < len(row.Fields) {
		return row.Fields[i]
	}
	return ""
}

var boundary = regexp.MustCompile(`^(?i:(begin)|end)(?:[\s\pZ]+(\w+))?$`)

// ParseSections reads a file of sections.
func ParseSections(data []byte) ([]*Section, []problem.Problem) { return Reader{}.Sections(data) }

// Sections reads a file of sections.
func (r Reader) Sections(data []byte) ([]*Section, []problem.Problem) {
	var (
		p        = parser{Reader: r}
		sections []*Section
		open     *Section
		body     []line
	)
	finish := func(endLine int) {
		if endLine == 0 {
			p.errorf(line{file: open.File, number: open.Line}, `this section has no "End %s"; is it missing, or the file cut short?`, open.Name)
		}
		open.EndLine = endLine
		p.fill(open, body)
		sections, open, body = append(sections, open), nil, nil
	}
	for _, l := range p.lines(data) {
		m := boundary.FindStringSubmatch(l.text)
		switch {
		case m == nil && open == nil:
			p.strayf(l, `this line is outside any section; put it between "Begin" and "End", or start it with "#"`)
		case m == nil:
			body = append(body, l)
		case m[1] != "":
			if open != nil {
				finish(0)
			}
			if m[2] == "" {
				p.errorf(l, `this section has no name; write one, as in "Begin Queue"`)
			}
			open = &Section{Name: m[2], Line: l.number, File: l.file}
		case open == nil:
			p.strayf(l, `this "End" has no "Begin"`)
		default:
			if m[2] != "" && open.Name != "" && !open.Is(m[2]) {
				p.errorf(l, `"End %s" does not match "Begin %s" on line %d`, m[2], open.Name, open.Line)
			}
			finish(l.number)
		}
	}
	if open != nil {
		finish(0)
	}
	return sections, p.sorted()
}

// tables are sections that a stray KEY=value line does not make into another kind.
var tables = strings.Fields("Cluster HostType HostModel Resource ResourceMap Host HostGroup ComputeUnit User UserGroup ReservationUsage")

func (p *parser) fill(s *Section, body []line) {
	keywords := slices.ContainsFunc(body, func(l line) bool {
		_, ok := cutSetting(l)
		return ok
	})
	if keywords && slices.ContainsFunc(tables, s.Is) {
		_, keywords = cutSetting(body[0])
	}
	for i, l := range body {
		switch setting, ok := cutSetting(l); {
		case ok && !keywords:
			p.strayf(l, "this line is KEY = value, and the section is a table")
		case ok:
			s.Settings = append(s.Settings, setting)
		case keywords:
			p.strayf(l, `this line is not KEY = value; if it carries on the line before, end that one with \`)
		case i == 0:
			s.Columns = strings.FieldsFunc(strings.ToUpper(l.text), blank)
		default:
			s.Rows = append(s.Rows, Row{l.number, p.fields(l), l.file})
		}
	}
}

// bareField may have spaces only in brackets, as in "[vcs, 10]".
var bareField = regexp.MustCompile(`^(?:\[[^][()]*\]|[^\s\pZ\v\x{85}\x{feff}\x{200b}(])+`)

func (p *parser) fields(l line) []string {
	var fields []string
	for rest := l.text; rest != ""; rest = trim(rest) {
		if rest[0] != '(' && rest[0] != '"' {
			end := len(bareField.FindString(rest))
			fields, rest = append(fields, rest[:end]), rest[end:]
			continue
		}
		end := closer(rest)
		if end < 0 {
			p.warnf(l, "this row opens %c and does not close it; the rest of the line is taken as one field", rest[0])
			return append(fields, trim(rest[1:]))
		}
		fields, rest = append(fields, trim(rest[1:end])), rest[end+1:]
	}
	return fields
}

// closer finds the partner of the quote or parenthesis that starts text, or is -1.
func closer(text string) int {
	depth := 1
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case text[0] == '"' && c == '"', text[0] == '(' && c == ')':
			depth--
			if depth == 0 {
				return i
			}
		case text[0] == '(' && c == '(':
			depth++
		}
	}
	return -1
}
