package site

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/sim"
)

// TestRoute asks a function, and dials nothing.
func TestRoute(t *testing.T) {
	const secure, plain, direct = "http://user:pass@secure.test:3128", "http://plain.test:3128", ""
	site := config.Proxy{HTTPS: secure, HTTP: plain}
	own := func(noProxy string) config.Proxy {
		return config.Proxy{HTTPS: secure, HTTP: plain, NoProxy: noProxy, Own: true}
	}
	for _, c := range []struct {
		proxy    config.Proxy
		to, want string
	}{
		{config.Proxy{}, "https://ec2.us-east-1.amazonaws.com", direct},
		{site, "https://ec2.us-east-1.amazonaws.com", secure},
		{site, "http://ec2.test", plain},
		{own(".amazonaws.com"), "https://ec2.us-east-1.amazonaws.com", direct},
		{own(".amazonaws.com"), "https://compute.googleapis.com", secure},
		{own("10.0.0.0/8"), "https://10.1.2.3", direct},

		{own(""), "http://169.254.169.254/latest/api/token", direct},
		{own(""), "http://169.254.170.2/v2/credentials", direct},
		{own(""), "http://[fd00:ec2::254]/latest/api/token", direct},
		{own(""), "http://[fd00:ec2::23]/v1/credentials", direct},
		{own(""), "http://[fd20:ce::254]/computeMetadata/v1/", direct},
		{own(""), "http://metadata.google.internal/computeMetadata/v1/", direct},
		{own(""), "http://Metadata.Google.Internal./computeMetadata/v1/", direct},
		{own(""), "https://metadata.google.internal.example.com", secure},
		{own(""), "https://[fd00:ec3::254]", secure},

		{site, "https://127.0.0.1:8443", direct},
		{own(""), "https://127.0.0.1:8443", secure},
		{own(""), "http://localhost:5000", plain},
		{own(""), "https://[::1]:8443", secure},
		{own(".invalid"), "https://127.0.0.1:8443", secure},
		{own("*"), "https://127.0.0.1:8443", direct},
		{own("example.com,127.0.0.1"), "https://127.0.0.1:8443", direct},
		{own("127.0.0.0/8"), "https://127.0.0.1:8443", direct},
		{own("127.0.0.1:8443"), "https://127.0.0.1:8443", direct},
		{own("127.0.0.1:9"), "https://127.0.0.1:8443", secure},
		{own("LOCALHOST"), "http://localhost:5000", direct},
	} {
		to, err := url.Parse(c.to)
		if err != nil {
			t.Fatal(err)
		}
		got, err := route(c.proxy)(&http.Request{URL: to})
		if err != nil || cmp.Or(got, &url.URL{}).String() != c.want {
			t.Errorf("%s with NO_PROXY=%q and Own=%t goes through %q (%v), want %q", c.to, c.proxy.NoProxy, c.proxy.Own, got, err, c.want)
		}
	}
}

func TestACAFileIsReadAgainUntilItServes(t *testing.T) {
	cloud, err := sim.Listen(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	if err != nil {
		t.Fatal(err)
	}
	defer cloud.Close()
	get := func(through *transport) string {
		reply, err := (&http.Client{Transport: through}).Get(cloud.TLSURL)
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		return string(text)
	}
	if got := get(newTransport(config.Proxy{})); !strings.Contains(got, "unknown authority") {
		t.Errorf("with no CA_FILE: got %s", got)
	}

	file := filepath.Join(t.TempDir(), "ca.pem")
	through := newTransport(config.Proxy{CAFile: file})
	for _, step := range []struct{ want, thenWrite string }{
		{"CA_FILE: open " + file, "to be filled in"},
		{"holds no PEM certificate", string(sim.CAPEM())},
		{"hello", ""},
	} {
		if got := get(through); !strings.Contains(got, step.want) {
			t.Errorf("got %s, want %s", got, step.want)
		}
		if err := os.WriteFile(file, []byte(step.thenWrite), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
