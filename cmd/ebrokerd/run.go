package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/systemd"
	"github.com/ebroker-project/ebroker/internal/sandbox"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "run the daemon; SIGHUP reloads, and SIGTERM stops it and leaves hosts running",
		Flags: []cli.Flag{confFlag(), &cli.BoolFlag{Name: "dry-run", Usage: "say what it would do, and change nothing"}},
		Before: func(ctx context.Context, _ *cli.Command) (context.Context, error) {
			cmdline.BecomeService()
			return ctx, nil
		},
		Action: onSite(runDaemon),
	}
}

func runDaemon(ctx context.Context, cmd *cli.Command, s *site.Site) error {
	slog.SetDefault(s.Log) // for libraries that use package log
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // most of the heap lasts, and the management host has other work
	}
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	cfg, problems := s.Load()
	for _, p := range problems {
		if p.IsError() {
			fmt.Fprintln(cmdline.Stderr(), p) // as plainly as any other cause of a failure to start
		} else {
			s.Log.Warn(p.String())
		}
	}
	if problems.HasErrors() {
		return site.ErrInvalid
	}
	for _, p := range site.FenceProblems(cfg) {
		s.Log.Warn(p.String())
	}

	var service sync.WaitGroup
	defer service.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return s.Run(ctx, cfg, site.RunOptions{DryRun: cmd.Bool("dry-run"), Started: func(b *broker.Broker) {
		service.Go(func() { systemd.Serve(ctx, b, reload, s.Log) })
	}})
}

func sandboxCommand() *cli.Command {
	return &cli.Command{
		Name:  "sandbox",
		Usage: "watch the daemon work on simulated clouds, with no account",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "conf", Usage: "use the templates of the site in `DIR`, and not the sample's"},
			&cli.BoolFlag{Name: "keep", Usage: "leave it running, to try the status page, ebadmin and an MQTT client"},
		},
		Action: onSite(func(ctx context.Context, cmd *cli.Command, s *site.Site) error {
			o := sandbox.Options{Dir: s.Dir, Keep: cmd.Bool("keep"), Out: os.Stdout}
			if cmd.Bool("json") {
				o.Out = os.Stderr
			}
			result, err := sandbox.Run(ctx, o)
			if err != nil {
				return err
			}
			if result.JobsLeft+result.InstancesLeft > 0 {
				err = fmt.Errorf("%d jobs and %d instances were left", result.JobsLeft, result.InstancesLeft)
			}
			return errors.Join(show(cmd, result), err)
		}),
	}
}
