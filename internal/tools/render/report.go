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
	// refused says that the run has failed, and changed nothing.
	refused bool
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
		done := strings.TrimSuffix(string(c.Action), "e") + "ed " + c.Path
		switch {
		case !r.Applied:
		case c.Edited:
			line(done + "; the edited file is kept as " + c.KeptAs)
		case c.KeptAs != "":
			line(done + "; the old file is kept as " + c.KeptAs)
		default:
			line(done)
		}
	}
	if len(r.Changes) == 0 && !r.refused {
		line("every file is up to date")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
