package render

import (
	"io"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// Report says what was done, or would be.
type Report struct {
	Changes []Change `json:"changes"`
	// Applied says that the changes were made, and Ran that the site's command succeeded.
	Applied bool `json:"applied"`
	Ran     bool `json:"ran"`

	// shown are the changes whose differences people are given.
	shown []Change
}

// Preview reports every difference.
func (o *Output) Preview() Report { return Report{Changes: o.changes, shown: o.changes} }

// Write prints the report for people.
func (r Report) Write(w io.Writer) error {
	var text strings.Builder
	line := func(s string) { text.WriteString(table.Text(s) + "\n") }
	for _, c := range r.shown {
		if c.Edited {
			line(c.Path + " was edited by hand, and would lose the lines marked -")
		}
		text.WriteString(c.Diff)
	}
	for _, c := range r.Changes {
		if r.Applied && c.KeptAs != "" {
			line(string(c.Action) + "d " + c.Path + "; the edited file is kept as " + c.KeptAs)
		} else if r.Applied {
			line(string(c.Action) + "d " + c.Path)
		}
	}
	if len(r.Changes) == 0 {
		line("every file is up to date")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
