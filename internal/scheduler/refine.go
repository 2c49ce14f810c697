package scheduler

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/command"
)

// Refinement is a command that only refines demand.
type Refinement struct {
	// Command is as an administrator would type it.
	Command string
	// Loss says what goes without it, as in "licences are not counted".
	Loss string
}

// Refine calls read, and reports whether it worked. If not, the observation gains
// a notice. So that a command which hangs stops nothing, read gets half of the time
// that is left.
func (o *Observation) Refine(ctx context.Context, r Refinement, read func(context.Context) error) bool {
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	err := read(ctx)
	if err == nil {
		return true
	}
	cause := "it takes too long"
	if ctx.Err() == nil {
		cause = lastingCause(err)
	}
	o.Notices = append(o.Notices, Notice{CodeDemandUnrefined, fmt.Sprintf("%s fails, so %s: %s", r.Command, r.Loss, cause)})
	return false
}

var numbers = regexp.MustCompile(`\d+`)

// lastingCause leaves out what changes from one try to the next: a command's
// arguments, and the times, counts and IDs in its complaint.
func lastingCause(err error) string {
	failed, ok := errors.AsType[*command.Error](err)
	switch {
	case !ok:
		return OneLine(numbers.ReplaceAllString(err.Error(), "#"))
	case failed.Stderr == "":
		return OneLine(fmt.Sprint(failed.Err))
	}
	return OneLine(numbers.ReplaceAllString(failed.Stderr, "#"))
}
