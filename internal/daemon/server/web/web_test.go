package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/server/brokertest"
	"github.com/ebroker-project/ebroker/internal/daemon/server/conns"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// patience only keeps a broken test from hanging.
const patience = 90 * time.Second

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// serveOn starts a rig's broker, and serves it until stop is called or the test ends.
func serveOn(t testing.TB, r *brokertest.Rig, listener net.Listener, log slog.Handler) (stop func()) {
	s := New(r.Config, r.Make(), slog.New(log))
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	r.Start()
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return stop
}

// serve does that on loopback, and gives the "host:port".
func serve(t testing.TB, r *brokertest.Rig) (addr string, stop func()) {
	r.Config.Daemon.Listen = "127.0.0.1:0"
	listener := must(Listen(r.Config.Daemon))(t)
	return listener.Addr().String(), serveOn(t, r, listener, slog.DiscardHandler)
}

// guard has a rig's listener take TLS, and the user ann with the password sesame.
func guard(t *testing.T, r *brokertest.Rig, more string) testenv.Identity {
	id, hash := testenv.NewIdentity(t, "daemon"), must(bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost))(t)
	r.Config.Daemon.WebConfigFile = write(t, "web.yml", fmt.Sprintf(
		"basic_auth_users:\n  ann: %s\ntls_server_config:\n  cert_file: %s\n  key_file: %s\n%s", hash, id.CertFile, id.KeyFile, more))
	return id
}

func TestTLSAndPasswordsGuardEveryPath(t *testing.T) {
	r, visitor := brokertest.New(t), testenv.NewIdentity(t, "visitor")
	id := guard(t, r, "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: "+visitor.CertFile)
	addr, _ := serve(t, r)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(id.CertFile))(t))
	status := func(url string, certificates ...tls.Certificate) int {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}, DisableKeepAlives: true}}
		response, err := client.Get(url)
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	pair := must(tls.LoadX509KeyPair(visitor.CertFile, visitor.KeyFile))(t)
	for _, path := range []string{"/", "/metrics", "/healthz", "/status.json", "/search.json?q=a"} {
		at := addr + path
		got := [...]int{status("https://ann:sesame@"+at, pair), status("https://ann:other@"+at, pair), status("https://"+at, pair), status("https://ann:sesame@" + at)}
		if want := [...]int{http.StatusOK, http.StatusUnauthorized, http.StatusUnauthorized, 0}; got != want {
			t.Errorf("%s, with all, another password, none, and no certificate: got %d, want %d", path, got, want)
		}
		if status("http://ann:sesame@"+at) == http.StatusOK {
			t.Errorf("%s is served without TLS", path)
		}
	}
}

func TestWhatStopsTheStartIsNamed(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	if _, err := Listen(config.Daemon{Listen: taken.Addr().String()}); err == nil || !strings.HasPrefix(err.Error(), "EBROKERD_LISTEN: ") {
		t.Errorf("a port in use gives %v", err)
	}

	one, other := testenv.NewIdentity(t, "one"), testenv.NewIdentity(t, "other")
	pair := func(cert, key string) string {
		return fmt.Sprintf("tls_server_config: {cert_file: %s, key_file: %s}", cert, key)
	}
	for text, want := range map[string]string{
		pair(one.CertFile, other.KeyFile):  "does not match",
		pair(one.KeyFile, one.KeyFile):     "certificate",
		pair("absent.crt", one.KeyFile):    "cert_file",
		"basic_auth_users: {ann: hunter2}": "not a bcrypt hash",
		"basic_auth_users: hunter2":        "line 1",
		"\nbasic_auth_user: {}":            "line 2: field basic_auth_user not found",
	} {
		_, err := Listen(config.Daemon{Listen: "127.0.0.1:0", WebConfigFile: write(t, "web.yml", text)})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "EBROKERD_WEB_CONFIG_FILE ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gives %s; want %q", text, got, want)
		}
	}
}

func TestAFileSpoiltLaterLetsNobodyInAndIsNotQuoted(t *testing.T) {
	r := brokertest.New(t)
	r.Config.Daemon = config.Daemon{Listen: "127.0.0.1:0", WebConfigFile: write(t, "web.yml", "")}
	var logged strings.Builder
	listener := must(Listen(r.Config.Daemon))(t)
	stop := serveOn(t, r, listener, slog.NewTextHandler(&logged, nil))
	url := "http://" + listener.Addr().String() + "/healthz"
	testenv.Fetch(t, url)
	if err := os.Rename(write(t, "next", "basic_auth_users: hunter2"), r.Config.Daemon.WebConfigFile); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	stop()
	if text := logged.String(); response.StatusCode == http.StatusOK || !strings.Contains(text, "line 1") || strings.Contains(text, "hunter2") {
		t.Errorf("the answer is %s, and the log:\n%s", response.Status, text)
	}
}

// pipes is a listener that works in virtual time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func servePipes(t *testing.T, r *brokertest.Rig) *pipes {
	p := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	serveOn(t, r, p, slog.DiscardHandler)
	return p
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// expect checks what the server says to some text, and how soon it hangs up.
func (p *pipes) expect(t *testing.T, request, want string, after time.Duration) {
	t.Helper()
	began := time.Now()
	ours, theirs := net.Pipe()
	defer ours.Close()
	p.conns <- theirs
	go ours.Write([]byte(request)) //nolint:errcheck // the server may hang up first
	reply, _ := io.ReadAll(ours)
	if took := time.Since(began).Truncate(time.Second); !strings.Contains(string(reply), want) || took != after {
		t.Errorf("%.40q gave, after %s, %.400q; want %q after %s", request, took, reply, want, after)
	}
}

func TestABadRequestIsCutOffAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t, brokertest.New(t))
		var slow sync.WaitGroup
		for range 100 {
			slow.Go(func() { p.expect(t, "GET /metr", "", readLimit) })
		}
		slow.Go(func() { p.expect(t, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n", "200 OK", idleLimit) })
		synctest.Wait()
		p.expect(t, "GET /metrics HTTP/1.0\r\n\r\n", `ebroker_leader{cluster="lab"} 1`, 0)
		p.expect(t, "GET /"+strings.Repeat("a", 2*maxHeaderBytes), "431", 0)
		p.expect(t, "GET / HTTP/1.0\r\nContent-Length: 999999999\r\n\r\n", "413", 0)
		p.expect(t, "POST /v1/steer HTTP/1.0\r\n\r\n", "405", 0)
		slow.Wait()
	})
}

func TestMoreSlowCallersThanThereIsRoomForDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t, brokertest.New(t))
		var slow sync.WaitGroup
		slow.Go(func() { p.expect(t, "GET /the-oldest", "", time.Second) })
		time.Sleep(time.Second)
		for range conns.Most - 1 {
			slow.Go(func() { p.expect(t, "GET /metr", "", readLimit) })
		}
		synctest.Wait()
		p.expect(t, "GET /healthz HTTP/1.0\r\n\r\n", "200 OK", 0)
		slow.Wait()
	})
}

func TestAnAnswerThatIsNotReadIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t, brokertest.New(t))
		ours, theirs := net.Pipe()
		p.conns <- theirs
		must(io.WriteString(ours, "GET /metrics HTTP/1.0\r\n\r\n"))(t)
		time.Sleep(writeLimit + time.Second)
		if reply, _ := io.ReadAll(ours); len(reply) > 0 {
			t.Errorf("it is still sent: %.40q", reply)
		}
	})
}

func TestHealthFailsWhileTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const check = "GET /healthz HTTP/1.0\r\n\r\n"
		r := brokertest.New(t)
		p := servePipes(t, r)
		p.expect(t, check, "200 OK", 0)

		freed := make(chan struct{})
		r.Change(func(w *brokertest.World) { w.Write = func() error { <-freed; return nil } })
		go r.Order(api.Steering{Verb: api.Resume})
		synctest.Wait()
		p.expect(t, check, "503", pingLimit)
		p.expect(t, "GET /status.json HTTP/1.0\r\n\r\n", `"stuck":true`, 3*time.Second)
		p.expect(t, "GET /metrics HTTP/1.0\r\n\r\n", `ebroker_step_age_seconds{cluster="lab"} 13`, 0)

		close(freed)
		p.expect(t, check, "200 OK", 0)
	})
}

func TestAStandbyIsHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := brokertest.New(t)
		r.Standby = "head-2"
		servePipes(t, r).expect(t, "GET /healthz HTTP/1.0\r\n\r\n", "ok: standing by", 0)
	})
}
