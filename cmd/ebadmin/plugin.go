package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/server"
	"github.com/ebroker-project/ebroker/internal/plugin/status"
	"github.com/ebroker-project/ebroker/internal/tools/admin"
)

// askPlugin does a task that has found no daemon on what the plug-in's calls
// have left, served on a socket of our own. Where there is nothing, it returns noDaemon.
func askPlugin(ctx context.Context, cmd *cli.Command, do task, console admin.Console, noDaemon error) error {
	found, err := status.Gather(config.PluginFolders(confDir(cmd), os.Getenv))
	if found == nil || cmd.IsSet("socket") {
		return errors.Join(noDaemon, err)
	}
	dir, err := os.MkdirTemp("", "ebadmin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go server.Serve(ctx, listener, status.Backend{Status: found}, slog.New(slog.DiscardHandler)) //nolint:errcheck // the task fails with it

	fmt.Fprintf(console.Stderr, "No daemon runs. This is the plug-in's state, as of LSF's call %s ago.\n", time.Since(found.At).Round(time.Second))
	console.Daemon = api.NewClient(socket)
	return do(ctx, console)
}
