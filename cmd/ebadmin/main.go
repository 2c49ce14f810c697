// Ebadmin reads and steers a running ebrokerd. Through a link named badmin or
// bhosts it also answers those commands' uses for the resource connector.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/admin"
	"github.com/ebroker-project/ebroker/internal/table"
)

// The exit statuses other than success.
const (
	failed  = 1
	misused = 2
)

func main() {
	err := run(os.Args)
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, "ebadmin:", table.Text(line))
	}
	// The library's own exit codes are all for wrong usage, as ours is.
	if _, usage := errors.AsType[cli.ExitCoder](err); usage {
		os.Exit(misused)
	}
	os.Exit(failed)
}

func run(argv []string) error {
	args, ours := admin.Translate(argv)
	if !ours {
		return admin.HandOver(argv)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return newRoot().Run(ctx, append([]string{"ebadmin"}, args...))
}

func newRoot() *cli.Command {
	root := &cli.Command{
		Name:  "ebadmin",
		Usage: "read and steer a running ebrokerd",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "socket", Usage: "the daemon's socket, at `PATH`; by default EBROKERD_SOCKET"},
			&cli.StringFlag{Name: "conf", Usage: "look for the socket's setting in `DIR`; by default $LSF_ENVDIR"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Commands: []*cli.Command{
			{Name: "rc", Usage: "read and steer the resource connector", Commands: append(readingCommands(), steeringCommands()...)},
			hostsCommand(),
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // main reports it
	}
	_ = root.Walk(func(cmd *cli.Command) error { // this visitor never fails
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error { return misuse(cmd, err) }
		if cmd.Action == nil {
			cmd.Action = chooseCommand
		} else {
			cmd.HideHelpCommand = true // a host or a job may be called "h"
		}
		return nil
	})
	return root
}

// chooseCommand is the action of a command that only holds others.
func chooseCommand(_ context.Context, cmd *cli.Command) error {
	var names []string
	for _, sub := range cmd.VisibleCommands() {
		names = append(names, sub.Name)
	}
	choice := "choose from " + strings.Join(names, ", ")
	if cmd.Args().Present() {
		return misuse(cmd, fmt.Errorf("there is no command %q; %s", cmd.Args().First(), choice))
	}
	return misuse(cmd, errors.New("name a command; "+choice))
}

func misuse(cmd *cli.Command, cause error) error {
	return cli.Exit(fmt.Sprintf("%v\nsee `%s --help`", cause, cmd.FullName()), misused)
}
