// Package web is the read-only listener of EBROKERD_LISTEN: the status page,
// the metrics and the health check.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/server/conns"
	"github.com/ebroker-project/ebroker/internal/daemon/server/digest"
	"github.com/ebroker-project/ebroker/internal/daemon/server/metrics"
	"github.com/ebroker-project/ebroker/internal/daemon/server/page"
)

// The limits on a request.
const (
	maxHeaderBytes = 16 << 10
	readLimit      = 10 * time.Second // to send it
	writeLimit     = 30 * time.Second // to answer it and to read the answer
	idleLimit      = 90 * time.Second // to send another
	// pingLimit is how long one step may take before the loop counts as stuck.
	pingLimit = 10 * time.Second
)

// Listen opens the port, once the file of TLS and passwords has been found sound.
func Listen(d config.Daemon) (net.Listener, error) {
	if err := toolkit.Validate(d.WebConfigFile); err != nil {
		return nil, fmt.Errorf("EBROKERD_WEB_CONFIG_FILE %s: %s", d.WebConfigFile, withoutSecrets(err.Error()))
	}
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("EBROKERD_LISTEN: %w", err)
	}
	return listener, nil
}

// ListenAside is [Listen] for a dry run: on loopback, at any port but the real daemon's.
func ListenAside(d config.Daemon) (net.Listener, error) {
	_, reserved, _ := net.SplitHostPort(d.Listen)
	d.Listen = "127.0.0.1:0"
	listener, err := Listen(d)
	if err == nil && strings.HasSuffix(listener.Addr().String(), ":"+reserved) {
		defer listener.Close()
		return Listen(d)
	}
	return listener, err
}

// Server answers for one broker.
type Server struct {
	handler    http.Handler
	page       *page.Page
	configFile string
	log        *slog.Logger
}

// New watches a broker, which must not have been run yet.
func New(cfg *config.Config, b *broker.Broker, log *slog.Logger) *Server {
	reader := digest.NewReader(b)
	s := &Server{page: page.New(cfg.Cluster, reader), configFile: cfg.Daemon.WebConfigFile, log: slog.New(discreet{log.Handler()})}
	names := newNames(cfg.Daemon, "/etc")
	mux := http.NewServeMux()
	mux.Handle("GET /", names.guard(s.page))
	mux.Handle("GET /metrics", names.guard(metrics.Handler(cfg.Cluster, reader, log)))
	mux.Handle("GET /healthz", health(b)) // it tells nothing of the site, so any name will do
	s.handler = api.MarkDryRun(b.DryRun(), bodiless(mux))
	return s
}

// Serve answers until ctx ends, and then returns nil. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	var recording sync.WaitGroup
	defer recording.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	recording.Go(func() { s.page.Record(ctx) })

	server := &http.Server{
		Handler: s.handler, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readLimit, WriteTimeout: writeLimit, IdleTimeout: idleLimit,
		BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: conns.Limit(),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &s.configFile}, s.log)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("EBROKERD_LISTEN: %s", withoutSecrets(err.Error()))
}

func bodiless(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			w.Header().Set("Connection", "close")
			http.Error(w, "this listener changes nothing, and takes no request with a body", http.StatusRequestEntityTooLarge)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func health(b *broker.Broker) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pingLimit)
		defer cancel()
		w.Header().Set("Cache-Control", "no-store")
		if err := b.Ping(ctx); err != nil {
			http.Error(w, fmt.Sprintf("the daemon's loop has not answered within %s", pingLimit), http.StatusServiceUnavailable)
			return
		}
		if b.Obstacle() != nil {
			http.Error(w, "this daemon does not lead, and cannot take over; `ebadmin rc view` says why", http.StatusServiceUnavailable)
			return
		}
		answer := "ok\n"
		if b.DryRun() {
			answer = "ok: dry run\n"
		} else if !b.Leading() {
			answer = "ok: standing by\n"
		}
		_, _ = io.WriteString(w, answer) // a caller that has gone needs no answer
	}
}
