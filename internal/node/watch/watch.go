// Package watch looks after a borrowed host from the inside: it ends one that
// its cluster has forgotten, and hears the cloud announce a reclaim.
package watch

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/command"
)

// Shell is a site's command line, which sh runs.
type Shell string

// Run adds "KEY=value" entries to the command's environment.
func (s Shell) Run(ctx context.Context, env ...string) error {
	// No cloud gives longer notice, and a scheduler that takes longer is not there.
	const limit = 2 * time.Minute
	return command.Command{Path: "/bin/sh", Args: []string{"-c", string(s)}, Env: env, Timeout: limit}.Run(ctx)
}

// ErrCannotAsk marks a failure that says nothing about the scheduler.
var ErrCannotAsk = errors.New("the command that asks the scheduler cannot be run")

// Ask runs a command that succeeds when the scheduler answers.
func (s Shell) Ask(ctx context.Context) error {
	const notExecutable, notFound = 126, 127
	err := s.Run(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == notExecutable || exit.ExitCode() == notFound) {
		return fmt.Errorf("%w: %w", ErrCannotAsk, err)
	}
	return err
}

// Questions are, by scheduler, commands that need its management host and ask
// little of it.
var Questions = map[string]Shell{
	"lsf":        "lsid",
	"slurm":      "sinfo --summarize",
	"gridengine": "qconf -sql",
}

// pause reports false once ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
