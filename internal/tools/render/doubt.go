package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// ErrEdited is the failure of an output that has files edited by hand.
var ErrEdited = errors.New("nothing is written, because files were edited by hand; move the edits into the templates, or give --force, which keeps copies")

// ErrDoubtful is the failure of a run that may take from the cluster what it needs.
var ErrDoubtful = errors.New("nothing is written; if this is meant, give --force, which keeps copies")

// siteInput stands for [Options.Borrowed] among the inputs.
const siteInput = "the site's list of host templates"

// statement matches a line that is neither blank nor a comment.
var statement = regexp.MustCompile(`(?m)^\s*[^#\s]`)

// inputs names all that a run has to go on. A file with only blanks and comments is nothing.
func inputs(o Options, sources []file) (names []string) {
	for _, f := range sources {
		if statement.MatchString(textfile.UnixText(f.data)) {
			names = append(names, f.path)
		}
	}
	if len(o.Borrowed) > 0 {
		names = append(names, siteInput)
	}
	return names
}

func (o *Output) doubtf(format string, args ...any) {
	o.doubts = append(o.doubts, fmt.Errorf(format, args...))
}

// compareInputs doubts the absence of anything that the last run had. It may be a
// wrong folder, a missing mount or half a checkout.
func (o *Output) compareInputs(now []string) {
	for _, name := range o.record.Inputs {
		if !slices.Contains(now, name) {
			o.doubtf("%q is missing or empty, and the last render had it", name)
		}
	}
	o.record.Inputs = now
}

// isLSFs reports whether every user's LSF commands may need to read a file or folder.
func isLSFs(name string) bool { return strings.HasPrefix(name, "lsf.") || isUnder(name, "lsbatch") }

func isUnder(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// refusal is why the changes are made only by force, or nil.
func (o *Output) refusal() error {
	reasons := slices.Clone(o.doubts)
	if len(reasons) > 0 {
		reasons = append(reasons, ErrDoubtful)
	}
	if len(o.edited()) > 0 {
		reasons = append(reasons, ErrEdited)
	}
	return errors.Join(reasons...)
}

// edited are the changes that would overwrite somebody's work.
func (o *Output) edited() []Change {
	return slices.DeleteFunc(slices.Clone(o.changes), func(c Change) bool { return !c.Edited })
}
