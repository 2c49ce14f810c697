package site

import (
	"context"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/server"
	"github.com/ebroker-project/ebroker/internal/daemon/server/web"
)

// listen serves the socket and the HTTP port of a broker that is about to run.
// If either cannot be opened it serves neither, except that a dry run does
// without. A dry run takes neither the real daemon's socket nor its port.
func (s *Site) listen(ctx context.Context, group *errgroup.Group, cfg *config.Config, b *broker.Broker, o RunOptions) error {
	var admins []server.Group
	if name := cfg.Daemon.AdminGroup; name != "" {
		g, err := server.FindGroup(ctx, name)
		if err != nil {
			return err
		}
		admins = append(admins, g)
	}
	excuse := func(lack string, err error) error {
		if err == nil || !o.DryRun {
			return err
		}
		s.Log.Warn("this dry run " + lack + ": " + err.Error())
		return nil
	}

	socket, err := server.Listen(socketOf(cfg, o))
	if err := excuse("cannot be questioned with ebadmin", err); err != nil {
		return err
	}
	var port net.Listener
	if cfg.Daemon.Listen != "" {
		open := web.Listen
		if o.DryRun {
			open = web.ListenAside
		}
		port, err = open(cfg.Daemon)
		if err := excuse("has no status page", err); err != nil {
			socket.Close()
			return err
		}
	}

	if socket != nil {
		group.Go(func() error { return server.Serve(ctx, socket, b, s.Log, admins...) })
	}
	if port != nil {
		monitor := web.New(cfg, b, s.Log)
		group.Go(func() error { return monitor.Serve(ctx, port) })
		if o.DryRun {
			s.Log.Info("this dry run has a status page of its own", "address", port.Addr())
		}
		if o.Listening != nil {
			o.Listening(port.Addr())
		}
	}
	return nil
}

func socketOf(cfg *config.Config, o RunOptions) string {
	if o.DryRun {
		return api.DryRunSocket(cfg.Daemon.Socket)
	}
	return cfg.Daemon.Socket
}
