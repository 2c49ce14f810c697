package lsf

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// slowCommandRest is how long a command that only refines demand is left out once it has hung.
const slowCommandRest = 5 * time.Minute

// refinement is a command that only refines demand.
type refinement struct {
	argv []string
	// tells completes "demand is worked out without".
	tells string
	// none matches what it prints in place of an empty list.
	none *regexp.Regexp
}

func (r refinement) line() string { return strings.Join(r.argv, " ") }

// failedRefinements are the commands that failed when they were last run.
type failedRefinements struct {
	mu     sync.Mutex
	byLine map[string]failedRefinement
}

type failedRefinement struct {
	// message is that of the first failure, so that it is reported once.
	message string
	retryAt time.Time
}

// shareOfTime ends after a quarter of the time that the observation has left.
func (c *cluster) shareOfTime(ctx context.Context) (context.Context, context.CancelFunc) {
	share := c.cfg.Scheduler.Timeout / 4
	if deadline, set := ctx.Deadline(); set {
		share = time.Until(deadline) / 4
	}
	return context.WithTimeout(ctx, share)
}

// refine gives what a command tells, or the zero value. The command gets
// only a share of the observation's time, so that one which hangs stops nothing.
func refine[T any](ctx context.Context, c *cluster, r refinement, read func(*bufio.Reader) (T, error)) (result T) {
	if c.unrefined.resting(r.line()) {
		return result
	}
	limited, cancel := c.shareOfTime(ctx)
	defer cancel()
	var told T
	err := c.list(limited, r.none, into(&told, read), r.argv[0], r.argv[1:]...)
	if ctx.Err() == nil {
		c.unrefined.record(r, err)
	}
	if err != nil {
		return result
	}
	return told
}

func (f *failedRefinements) resting(line string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Now().Before(f.byLine[line].retryAt)
}

func (f *failedRefinements) record(r refinement, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		delete(f.byLine, r.line())
		return
	}
	failure, again := f.byLine[r.line()]
	if !again {
		failure.message = fmt.Sprintf("demand is worked out without %s: %v", r.tells, err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		failure.retryAt = time.Now().Add(slowCommandRest)
	}
	if f.byLine == nil {
		f.byLine = map[string]failedRefinement{}
	}
	f.byLine[r.line()] = failure
}

func (f *failedRefinements) notices() (all []scheduler.Notice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, line := range slices.Sorted(maps.Keys(f.byLine)) {
		all = append(all, scheduler.Notice{Code: scheduler.CodeDemandUnrefined, Message: f.byLine[line].message})
	}
	return all
}
