package render

import (
	"cmp"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// document is a template being edited. A nil one is empty.
type document struct {
	// name is its path, for messages.
	name string
	// lines keep their indexes during editing, so an entry may come to hold several
	// lines, or none.
	lines    []string
	settings lsfconf.Settings
	sections []*lsfconf.Section
	// strict says that it is a file of sections whose every line is understood.
	strict bool
}

// firstHeadings are those of the tables that get rows.
var firstHeadings = map[string]string{"cluster": "CLUSTERNAME", "resource": "RESOURCENAME", "host": "HOSTNAME"}

// parse gives a template the line ends that LSF needs, and no byte order mark.
// Other bytes stay, even those that are not UTF-8.
func (r *renderer) parse(source file) *document {
	d := &document{name: path.Join(r.Templates, source.path)}
	text := textfile.UnixText(source.data)
	d.lines = strings.SplitAfter(text, "\n")
	if text == "" && !isBatch(source.path) {
		r.warnf("%s is empty", d.name)
	}
	for i, line := range d.lines {
		if code, _, _ := strings.Cut(line, "#"); strings.ContainsAny(code, "\u00a0\u200b\u202f") {
			r.warnf("%s:%d: this line has a space that is not ASCII, as from a web page; type a plain one", d.name, i+1)
		}
	}

	var problems []problem.Problem
	if isConf(source.path) {
		d.settings, problems = lsfconf.ParseSettings(source.data)
	} else {
		d.sections, problems = lsfconf.ParseSections(source.data)
		d.strict = !isBatch(source.path)
	}
	// LSF has more batch files, with more kinds of syntax, than lsfconf knows.
	for _, p := range problems {
		switch batch := isBatch(source.path); {
		case p.IsError() && !batch:
			r.failf("%s:%d: %s", d.name, p.Line, p.Message)
		case p.IsError() || !batch:
			r.warnf("%s:%d: %s", d.name, p.Line, p.Message)
		}
	}
	for _, s := range d.sections {
		first := firstHeadings[strings.ToLower(s.Name)]
		if d.strict && first != "" && len(s.Settings)+len(s.Columns) > 0 && slices.Index(s.Columns, first) != 0 {
			r.failf("%s:%d: this section has to start with its line of headings, from %s on", d.name, s.Line, first)
		}
	}
	return d
}

func (d *document) setting(key string) string {
	if d == nil {
		return ""
	}
	s, _ := d.settings.Get(key)
	return s.Value
}

// all gives the sections with a name.
func (d *document) all(name string) []*lsfconf.Section {
	return slices.DeleteFunc(slices.Clone(cmp.Or(d, &document{}).sections), func(s *lsfconf.Section) bool { return !s.Is(name) })
}

// take removes a line, with those that carry it on, and gives their text.
func (d *document) take(first int) (text string) {
	for i, more := first, true; more && i < len(d.lines); i++ {
		// A comment's backslash counts only where the comment is the whole line.
		code, _, _ := strings.Cut(d.lines[i], "#")
		more = strings.HasSuffix(cmp.Or(strings.TrimSpace(code), strings.TrimSpace(d.lines[i])), `\`)
		text, d.lines[i] = text+d.lines[i], ""
	}
	return text
}

// rows visits those of every table with a name.
func (d *document) rows(table string) iter.Seq2[*lsfconf.Section, lsfconf.Row] {
	return func(yield func(*lsfconf.Section, lsfconf.Row) bool) {
		for _, s := range cmp.Or(d, &document{}).sections {
			for _, row := range s.Rows {
				if s.Is(table) && !yield(s, row) {
					return
				}
			}
		}
	}
}

// names are the first fields of a table's rows.
func (d *document) names(table string) (names []string) {
	for _, row := range d.rows(table) {
		names = append(names, row.Fields[0])
	}
	return names
}

// cells are a new row's, by column. A column that they lack is "()".
type cells map[string]string

var word = regexp.MustCompile(`\S+`)

// addRows puts rows at the end of the first table with a name, under its
// headings. With no such table it adds one with the headings given: a table
// of clusters at the start, as LSF's own has it, and any other at the end.
func (d *document) addRows(table, headings string, rows []cells) {
	if len(rows) == 0 {
		return
	}
	i := slices.IndexFunc(d.sections, func(s *lsfconf.Section) bool { return s.Is(table) })
	if i >= 0 && len(d.sections[i].Columns) > 0 {
		s := d.sections[i]
		d.lines[s.EndLine-1] = layOut(d.headings(s), rows) + d.lines[s.EndLine-1]
		return
	}
	body, last := headings+"\n"+layOut(headings, rows), len(d.lines)-1
	switch whole := "Begin " + table + "\n" + body + "End " + table + "\n"; {
	case i >= 0:
		d.lines[d.sections[i].EndLine-1] = body + d.lines[d.sections[i].EndLine-1]
	case table == "Cluster":
		d.lines[0] = whole + "\n" + d.lines[0]
	default:
		d.lines[last] += "\n" + whole
	}
}

// headings is a table's line of headings, with its tabs as spaces.
func (d *document) headings(s *lsfconf.Section) string {
	for _, line := range d.lines[s.Line : s.EndLine-1] {
		line, _, _ = strings.Cut(line, "#")
		if slices.Equal(strings.Fields(strings.ToUpper(line)), s.Columns) {
			var spaced string
			for part := range strings.SplitSeq(line, "\t") {
				spaced += part + strings.Repeat(" ", 8-(len(spaced)+len(part))%8)
			}
			return spaced
		}
	}
	return strings.Join(s.Columns, " ")
}

// layOut starts each cell under its heading, where the cells before it allow.
func layOut(headings string, rows []cells) string {
	var text strings.Builder
	for _, row := range rows {
		line := ""
		for _, at := range word.FindAllStringIndex(headings, -1) {
			line += strings.Repeat(" ", max(at[0]-len(line), min(len(line), 1))) + cmp.Or(row[strings.ToUpper(headings[at[0]:at[1]])], "()")
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}
