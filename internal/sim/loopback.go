package sim

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
)

// Loopback serves one handler on real sockets, for other processes and for
// real time.
type Loopback struct {
	// URL is "http://127.0.0.1:PORT", and TLSURL its https counterpart, whose
	// certificate is signed by [CAPEM].
	URL, TLSURL string

	server *server
}

// Listen serves h on two free ports of 127.0.0.1.
func Listen(h http.Handler) (*Loopback, error) {
	plain, err := listen()
	if err != nil {
		return nil, err
	}
	secure, err := listen()
	if err != nil {
		_ = plain.Close()
		return nil, err
	}
	return &Loopback{
		URL:    "http://" + plain.Addr().String(),
		TLSURL: "https://" + secure.Addr().String(),
		server: serve(h, plain, tls.NewListener(secure, serverTLS())),
	}, nil
}

func listen() (net.Listener, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("serving a simulated cloud: %w", err)
	}
	return l, nil
}

// Close breaks every connection, and waits for the handlers to return.
func (l *Loopback) Close() { l.server.close() }

// LoopbackTransport trusts [CAPEM], uses no proxy, and refuses every address
// but loopback without so much as resolving it.
func LoopbackTransport() *http.Transport {
	return newTransport(func(ctx context.Context, network, address string) (net.Conn, error) {
		allowed, err := loopbackOnly(address)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: network, Err: err}
		}
		return new(net.Dialer).DialContext(ctx, network, allowed)
	})
}

func loopbackOnly(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("refusing to reach %s: a simulation uses loopback only", address)
	}
	return net.JoinHostPort(host, port), nil
}
