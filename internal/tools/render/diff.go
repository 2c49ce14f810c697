package render

import (
	"bytes"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// diff gives a unified diff, with control characters escaped.
func diff(name string, old, wanted []byte) string {
	if bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(wanted, 0) >= 0 {
		return table.Text(name) + " is not text, and differs\n"
	}
	return udiff.Unified("a/"+table.Text(name), "b/"+table.Text(name), printable(old), printable(wanted))
}

// printable spells out all control characters but tabs and newlines.
func printable(data []byte) string {
	var text strings.Builder
	for rest := string(data); rest != ""; {
		end := strings.IndexAny(rest, "\t\n")
		if end < 0 {
			return text.String() + table.Text(rest)
		}
		text.WriteString(table.Text(rest[:end]) + rest[end:end+1])
		rest = rest[end+1:]
	}
	return text.String()
}
