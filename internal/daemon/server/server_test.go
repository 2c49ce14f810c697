package server

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/daemon/server/conns"
)

// serve serves until stop is called or the test ends.
func serve(t *testing.T, listener net.Listener, backend Backend) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := Serve(ctx, listener, backend, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return stop
}

func mustListen(t *testing.T, socket string) net.Listener {
	t.Helper()
	listener, err := Listen(socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestAnOrderCarriesWhoAsked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a peer's credentials are read only on Linux")
	}
	socket := filepath.Join(t.TempDir(), "s")
	var backend fakeBackend
	stop := serve(t, mustListen(t, socket), &backend)

	order := api.Steering{Verb: api.Keep, Hosts: []string{"a"}, For: 2 * time.Hour}
	steered, err := api.NewClient(socket).Steer(t.Context(), order)
	if err != nil {
		t.Fatal(err)
	}
	stop()
	same(t, steered, api.Steered{Count: 1})
	order.By = api.Caller{UID: os.Geteuid(), PID: os.Getpid(), User: backend.orders[0].By.User}
	same(t, backend.orders, []api.Steering{order})
}

func TestAStopAnswersWhoeverWaits(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	started := make(chan struct{})
	stop := serve(t, mustListen(t, socket), &fakeBackend{outcome: func(ctx context.Context) error {
		close(started)
		<-ctx.Done()
		return ctx.Err()
	}})
	go func() { <-started; stop() }()

	client := api.NewClient(socket)
	if _, err := client.Hosts(t.Context()); err == nil || err.Error() != "ebrokerd is stopping" {
		t.Errorf("got %v", err)
	}
	stop()
	if _, err := os.Stat(socket); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket is left behind: %v", err)
	}
}

func TestEveryUserCanReachTheSocket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	defer syscall.Umask(syscall.Umask(0o077))
	mustListen(t, filepath.Join(dir, "s"))
	for path, want := range map[string]fs.FileMode{dir: 0o755, filepath.Join(dir, "s"): 0o666} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v; want mode %v", path, info, err, want)
		}
	}
}

func TestOnlyADeadSocketIsReplaced(t *testing.T) {
	dir := t.TempDir()
	socket, file := filepath.Join(dir, "s"), filepath.Join(dir, "f")
	if err := os.WriteFile(file, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	first := mustListen(t, socket).(*net.UnixListener)
	for path, want := range map[string]string{socket: "another daemon listens there", file: "is not a socket", file + "/s": "not a directory"} {
		if _, err := Listen(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "EBROKERD_SOCKET") {
			t.Errorf("Listen(%s) gave %v, want %q and the setting's name", path, err, want)
		}
	}

	first.SetUnlinkOnClose(false)
	first.Close()
	mustListen(t, socket)
}

// pipes is a listener that works in virtual time.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// send returns all that the server says to some text, once it has hung up.
func (p pipes) send(text string) string {
	client, server := net.Pipe()
	defer client.Close()
	p <- server
	go func() { _, _ = io.WriteString(client, text) }()
	reply, _ := io.ReadAll(client)
	return string(reply)
}

func TestASlowRequestIsCutOffAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, began := make(pipes), time.Now()
		serve(t, listener, &fakeBackend{})
		expect := func(request string, status int, after time.Duration) {
			if reply := listener.send(request); !strings.Contains(reply, http.StatusText(status)) || time.Since(began) != after {
				t.Errorf("after %s got %q; want status %d after %s", time.Since(began), reply, status, after)
			}
		}

		var slow sync.WaitGroup
		slow.Go(func() { expect("GET /v1/in", 0, readLimit) })
		slow.Go(func() {
			expect("POST /v1/steer HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{", http.StatusRequestTimeout, readLimit)
		})
		synctest.Wait()
		expect("GET /v1/info HTTP/1.0\r\n\r\n", http.StatusOK, 0)
		slow.Wait()
	})
}

func TestCallersBeyondTheLimitTakeThePlacesOfTheSlowest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, began := make(pipes), time.Now()
		serve(t, listener, &fakeBackend{})
		var slow sync.WaitGroup
		var cutAtOnce atomic.Int32
		for range 2 * conns.Most {
			slow.Go(func() {
				listener.send("POST /v1/steer HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
				if time.Since(began) == 0 {
					cutAtOnce.Add(1)
				}
			})
		}
		synctest.Wait()
		if reply := listener.send("GET /v1/info HTTP/1.0\r\n\r\n"); !strings.Contains(reply, "200 OK") || time.Since(began) > 0 {
			t.Errorf("after %s got %q", time.Since(began), reply)
		}
		slow.Wait()
		if cutAtOnce.Load() != conns.Most+1 {
			t.Errorf("%d were cut off to make room", cutAtOnce.Load())
		}
	})
}

func TestASlowBackendOutlastsTheReadLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		serve(t, listener, &fakeBackend{outcome: func(ctx context.Context) error {
			time.Sleep(answerLimit - time.Second)
			return ctx.Err()
		}})
		if reply := listener.send("GET /v1/info HTTP/1.0\r\n\r\n"); !strings.Contains(reply, "200 OK") {
			t.Errorf("got %q", reply)
		}
	})
}
