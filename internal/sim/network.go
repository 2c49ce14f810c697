package sim

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
)

// Network serves handlers by host name over pipes, so that real clients can
// call them under testing/synctest. It opens no socket and resolves no name.
// Port 443 speaks TLS, and every other port plain HTTP.
type Network struct {
	transport *http.Transport
	server    *server
	listener  *pipeListener

	mu    sync.Mutex
	hosts map[string]http.Handler
}

// NewNetwork returns a network with no hosts. Close it before the bubble ends.
func NewNetwork() *Network {
	n := &Network{listener: newPipeListener(), hosts: map[string]http.Handler{}}
	n.transport = newTransport(n.dial)
	n.server = serve(http.HandlerFunc(n.route), n.listener)
	return n
}

// Handle serves a host name, without a port. A nil handler takes it away.
func (n *Network) Handle(host string, h http.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[strings.ToLower(host)] = h
}

// Transport reaches the network's hosts, trusts their certificates, and
// refuses every other address.
func (n *Network) Transport() *http.Transport { return n.transport }

// Close breaks every connection, and waits for the handlers to return.
func (n *Network) Close() {
	n.server.close()
	n.transport.CloseIdleConnections()
}

func (n *Network) handler(hostPort string) http.Handler {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = hostPort
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.hosts[strings.ToLower(host)]
}

func (n *Network) route(w http.ResponseWriter, r *http.Request) {
	h := n.handler(r.Host)
	if h == nil {
		cutOff(w)
		return
	}
	h.ServeHTTP(w, r)
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if n.handler(address) == nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("%s is not on the simulated network", address)}
	}
	client, served := newPipe()
	if strings.HasSuffix(address, ":443") {
		served = tls.Server(served, serverTLS())
	}
	if err := n.listener.offer(ctx, served); err != nil {
		_, _ = client.Close(), served.Close()
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	return client, nil
}

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:         dial,
		TLSClientConfig:     &tls.Config{RootCAs: authority().pool, MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 256,
	}
}

// server is an HTTP server whose goroutines have all ended once it is closed.
type server struct {
	http      http.Server
	accepting sync.WaitGroup
	serving   sync.WaitGroup
}

func serve(h http.Handler, listeners ...net.Listener) *server {
	s := &server{}
	s.http.Handler = h
	s.http.ErrorLog = slog.NewLogLogger(panicsOnly{slog.Default().Handler()}, slog.LevelError)
	s.http.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.serving.Add(1)
		case http.StateClosed, http.StateHijacked:
			s.serving.Done()
		case http.StateActive, http.StateIdle:
		}
	}
	for _, l := range listeners {
		s.accepting.Go(func() { _ = s.http.Serve(l) })
	}
	return s
}

func (s *server) close() {
	_ = s.http.Close()
	s.accepting.Wait()
	// A connection accepted during the first Close is still open.
	_ = s.http.Close()
	s.serving.Wait()
}

// panicsOnly keeps clients that hang up, as many do here, out of the log.
type panicsOnly struct{ slog.Handler }

func (h panicsOnly) Handle(ctx context.Context, r slog.Record) error {
	if !strings.Contains(r.Message, "panic") {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}
