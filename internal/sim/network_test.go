package sim

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

func greeter(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " TLS=", r.TLS != nil) })
}

func wantReply(t *testing.T, through http.RoundTripper, url, want string) {
	t.Helper()
	got, err := get(t.Context(), through, url)
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s gave %q, want %q", url, got, want)
	}
}

func TestNetworkServesItsHostsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork()
		n.Handle("A.test", greeter("a"))
		n.Handle("b.test", greeter("b"))
		wantReply(t, n.Transport(), "https://a.TEST/", "a TLS=true")
		wantReply(t, n.Transport(), "http://b.test:8080/", "b TLS=false")
		wantReply(t, n.Transport(), "https://c.test/", "c.test:443 is not on the simulated network")

		n.Handle("a.test", nil)
		if reply, err := get(t.Context(), n.Transport(), "https://a.TEST/"); err == nil {
			t.Errorf("a host that was taken away answered %q", reply)
		}
		n.Close()
		wantReply(t, n.Transport(), "https://b.test/", "closed network connection")
	})
}

func TestLoopback(t *testing.T) {
	l, err := Listen(greeter("cloud"))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	wantReply(t, LoopbackTransport(), l.URL, "cloud TLS=false")
	wantReply(t, LoopbackTransport(), l.TLSURL, "cloud TLS=true")
	wantReply(t, LoopbackTransport(), strings.Replace(l.TLSURL, "127.0.0.1", "localhost", 1), "cloud TLS=true")

	roots := x509.NewCertPool()
	stranger := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	_, err = get(t.Context(), stranger, l.TLSURL)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); !ok {
		t.Errorf("a client without the authority's certificate got %v", err)
	}
	roots.AppendCertsFromPEM(CAPEM())
	wantReply(t, stranger, l.TLSURL, "cloud TLS=true")
}

// The rule is tested apart from the dialler, so that a fault in it sends nothing.
func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:80": "127.0.0.1:80", "[::1]:80": "[::1]:80", "localhost:80": "127.0.0.1:80",
		"192.0.2.1:80": "", "0.0.0.0:80": "", "cloud.test:443": "", "127.0.0.1.test:80": "", "127.0.0.1": "",
	} {
		if got, err := loopbackOnly(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %q, %v; want %q", address, got, err, want)
		}
	}
}
