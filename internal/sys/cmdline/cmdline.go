// Package cmdline gives the commands what they share: --version, shell
// completion, a man page, and one way to report failure, which is the message
// on stderr and exit status 1, or 2 for wrong usage.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// The exit statuses other than success.
const (
	failed  = 1
	misused = 2
)

// instead, if a build tag has set it, takes the place of every command line.
var replaceRun func(root *cli.Command) error

// Run runs a command line. Its context ends at the first SIGINT or SIGTERM, and
// a second one ends the process.
func Run(root *cli.Command, args []string) error {
	if replaceRun != nil {
		return replaceRun(root)
	}
	build, _ := debug.ReadBuildInfo()
	root.Version, root.EnableShellCompletion = version(build), true
	root.ExitErrHandler = func(context.Context, *cli.Command, error) {} // Exit reports it
	_ = root.Walk(func(cmd *cli.Command) error {                        // this visitor never fails
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error { return Misuse(cmd, err) }
		if cmd.Action == nil {
			cmd.Action = chooseCommand
		} else {
			cmd.HideHelpCommand = true // an argument may be "h"
		}
		return nil
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return root.Run(ctx, append([]string{root.Name}, args...))
}

// Exit ends the process as an error, or nil, demands.
func Exit(program string, err error) {
	if err == nil {
		exit(0)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(Stderr(), program+":", table.Text(line))
	}
	// The library's own exit codes are all for wrong usage, as ours is. That of
	// a child process is not.
	if coder, ok := errors.AsType[cli.ExitCoder](err); ok && coder == err { //nolint:errorlint // a wrapped one is a child's
		exit(misused)
	}
	exit(failed)
}

// chooseCommand is the action of a command that only holds others.
func chooseCommand(_ context.Context, cmd *cli.Command) error {
	var names []string
	for _, sub := range cmd.VisibleCommands() {
		names = append(names, sub.Name)
	}
	choice := "choose from " + strings.Join(names, ", ")
	if cmd.Args().Present() {
		return Misuse(cmd, fmt.Errorf("there is no command %q; %s", cmd.Args().First(), choice))
	}
	return Misuse(cmd, errors.New("name a command; "+choice))
}

// Misuse is the error for wrong usage.
func Misuse(cmd *cli.Command, cause error) error {
	return cli.Exit(fmt.Sprintf("%v\nsee `%s --help`", cause, cmd.FullName()), misused)
}

// ExpectArgs checks that there are from least to most arguments.
func ExpectArgs(cmd *cli.Command, least, most int) error {
	switch {
	case cmd.NArg() < least:
		return fmt.Errorf("%s needs %s", cmd.Name, cmd.ArgsUsage)
	case cmd.NArg() > most:
		return fmt.Errorf("%q is one argument too many", cmd.Args().Get(most))
	}
	return nil
}
