// Package watch looks after a borrowed host from the inside: it ends one that
// its cluster has forgotten, and hears the cloud announce a reclaim.
package watch

import (
	"context"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/command"
)

// Shell is a site's command line, which sh runs.
type Shell string

// Run adds "KEY=value" entries to the command's environment.
func (s Shell) Run(ctx context.Context, env ...string) error { return s.command(env...).Run(ctx) }

func (s Shell) command(env ...string) command.Command {
	// No cloud gives longer notice, and a scheduler that takes longer is not there.
	const limit = 2 * time.Minute
	return command.Command{Path: "/bin/sh", Args: []string{"-c", string(s)}, Env: env, Timeout: limit}
}

// pause reports false once ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
