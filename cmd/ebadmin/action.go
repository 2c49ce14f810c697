package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
	"github.com/ebroker-project/ebroker/internal/tools/admin"
)

// task is what a command line asks for.
type task func(context.Context, admin.Console) error

// action makes a command of parse, whose errors are wrong usage. Those are
// found before any file is read or the daemon is called.
func action(parse func(*cli.Command) (task, error)) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		do, err := parse(cmd)
		if cmd.Bool("json") && cmd.Bool("csv") {
			err = errors.Join(err, errors.New("give --json or --csv, and not both"))
		}
		if err != nil {
			return cmdline.Misuse(cmd, err)
		}
		socket, doubt := findSocket(cmd)
		if doubt != nil && cmd.IsSet("conf") {
			// The default socket may be another cluster's.
			return fmt.Errorf("%w\nmend that, or name the socket with --socket", doubt)
		}
		if cmd.Bool("dry-run") {
			socket = api.DryRunSocket(socket)
		}
		console := admin.Console{
			Daemon: api.NewClient(socket), Stdout: os.Stdout, Stderr: os.Stderr, JSON: cmd.Bool("json"), CSV: cmd.Bool("csv"),
		}
		err = do(ctx, console)
		if errors.Is(err, api.ErrNoDaemon) && !cmd.Bool("dry-run") {
			err = askPlugin(ctx, cmd, do, console, errors.Join(err, doubt))
		}
		if errors.Is(err, api.ErrNoDaemon) {
			err = askDryRun(ctx, socket, do, console, err)
		}
		return err
	}
}

// askDryRun does a task that has found nothing real on a dry run, if there is one.
func askDryRun(ctx context.Context, socket string, do task, console admin.Console, noDaemon error) error {
	console.Daemon, console.Unasked = api.NewClient(api.DryRunSocket(socket)), true
	if _, err := console.Daemon.Info(ctx); err != nil {
		return noDaemon
	}
	return do(ctx, console)
}

func confDir(cmd *cli.Command) string { return cmp.Or(cmd.String("conf"), os.Getenv("LSF_ENVDIR")) }

// findSocket always gives a socket. Its error says why that may be the wrong one.
func findSocket(cmd *cli.Command) (socket string, doubt error) {
	if cmd.IsSet("socket") {
		return cmd.String("socket"), nil
	}
	client, problems := config.LoadClient(confDir(cmd), os.Getenv)
	for _, problem := range problems {
		if problem.IsError() {
			doubt = errors.Join(doubt, errors.New(problem.String()))
		}
	}
	return client.Socket, doubt
}
