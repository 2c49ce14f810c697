package site

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
)

// maxReply limits what one provider reads from its cloud at a time. The largest
// page is EC2's of 1,000 instances: about 70 MiB if each had 32 network cards
// and 50 tags of the greatest length.
const maxReply = 128 * bounded.MiB

// transport is one provider's way to its cloud. Its certificates are read at
// the first call, and again until they can be.
type transport struct {
	proxy config.Proxy
	mu    sync.Mutex
	inner *http.Transport
}

func newTransport(p config.Proxy) *transport { return &transport{proxy: p} }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	inner, err := t.open()
	if r.Body != nil && r.Body != http.NoBody {
		// AWS's SDK closes a body as soon as the reply begins. If net/http is still
		// looking for the body's end, it then breaks the connection under that reply.
		defer r.Body.Close()
		body, readErr := io.ReadAll(r.Body)
		err, r = errors.Join(err, readErr), r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err != nil {
		return nil, err
	}
	return inner.RoundTrip(r)
}

func (t *transport) open() (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inner != nil {
		return t.inner, nil
	}
	roots, err := trust(t.proxy.CAFile)
	if err != nil {
		return nil, fmt.Errorf("CA_FILE: %w", err)
	}
	t.inner = &http.Transport{
		Proxy:                  route(t.proxy),
		OnProxyConnectResponse: explainRefusal,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    15 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConnsPerHost:    32,
		ForceAttemptHTTP2:      true,
		// One dead connection would otherwise swallow every call to its cloud.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	return t.inner, nil
}

// explainRefusal names a proxy that will not open a tunnel. By itself net/http
// gives a bare "Forbidden", which reads as the cloud's.
func explainRefusal(_ context.Context, proxy *url.URL, request *http.Request, reply *http.Response) error {
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	return fmt.Errorf("the proxy at %s answered %d %s when asked for %s", proxy.Host, reply.StatusCode, http.StatusText(reply.StatusCode), request.Host)
}

// trust gives the system's authorities and those of a file, or nil for the system's alone.
func trust(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// route chooses each request's proxy. A metadata service answers for the
// machine that asks, so it is never asked through a proxy.
func route(p config.Proxy) func(*http.Request) (*url.URL, error) {
	choose := (&httpproxy.Config{HTTPSProxy: p.HTTPS, HTTPProxy: p.HTTP, NoProxy: p.NoProxy}).ProxyFunc()
	always := (&httpproxy.Config{HTTPSProxy: p.HTTPS, HTTPProxy: p.HTTP}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) {
		host := strings.TrimSuffix(strings.ToLower(r.URL.Hostname()), ".")
		address, _ := netip.ParseAddr(host) // a name is no kind of address
		switch {
		case isMetadata(host, address):
			return nil, nil
		case p.Own && (address.IsLoopback() || host == "localhost") && !exempt(p.NoProxy, r.URL):
			// A proxy that is named for one provider is meant for its endpoint, wherever that is.
			return always(&url.URL{Scheme: r.URL.Scheme, Host: "endpoint.invalid"})
		}
		return choose(r.URL)
	}
}

// The metadata services over IPv6. Over IPv4, all are link-local.
var (
	awsMetadata    = netip.MustParsePrefix("fd00:ec2::/32")
	googleMetadata = netip.MustParseAddr("fd20:ce::254")
)

func isMetadata(host string, address netip.Addr) bool {
	return address.IsLinkLocalUnicast() || awsMetadata.Contains(address) || address == googleMetadata || host == "metadata.google.internal"
}

// exempt reports whether NO_PROXY names a loopback endpoint, which httpproxy
// exempts without looking.
func exempt(noProxy string, u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return slices.ContainsFunc(strings.Split(noProxy, ","), func(entry string) bool {
		prefix, _ := netip.ParsePrefix(entry) // one that is not valid contains nothing
		return entry == "*" || strings.EqualFold(entry, u.Host) || strings.EqualFold(entry, u.Hostname()) || prefix.Contains(address)
	})
}
