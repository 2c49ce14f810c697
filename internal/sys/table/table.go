// Package table prints for terminals. Whatever it is given stays text: a cloud
// or a job cannot move the cursor, recolour the screen or forge a line.
package table

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"
)

// Table is rows of text under headings.
type Table struct {
	rows [][]string
}

// New starts a table.
func New(headings ...string) *Table {
	return &Table{rows: [][]string{headings}}
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	t.rows = append(t.rows, cells)
}

// Len is the number of rows.
func (t *Table) Len() int { return len(t.rows) - 1 }

// Write prints the table in aligned columns. An empty cell shows as "-", so
// that awk counts the same fields in every row.
func (t *Table) Write(w io.Writer) error {
	buffer := bufio.NewWriter(w)
	columns := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
			if strings.TrimSpace(cell) == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	return buffer.Flush()
}

// Text makes s one printable line. Control characters, invisible ones and
// invalid bytes are spelt as in Go: \n, \x1b, \u202e.
func Text(s string) string {
	var text strings.Builder
	text.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if invalid := r == utf8.RuneError && size == 1; invalid || !strconv.IsPrint(r) {
			quoted := strconv.Quote(s[:size])
			text.WriteString(quoted[1 : len(quoted)-1])
		} else {
			text.WriteRune(r)
		}
		s = s[size:]
	}
	return text.String()
}

// JSON prints a value on one line. It also escapes the unprintable characters
// that JSON allows as they are, such as U+009B, which terminals obey.
func JSON[Value any](w io.Writer, value Value) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	buffer := bufio.NewWriter(w)
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			_, _ = buffer.WriteRune(r) // Flush reports a failure
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(buffer, `\u%04x`, unit)
		}
	}
	return buffer.Flush()
}
