package server

import (
	"context"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/mqtt"
)

// fakeBackend gives what it holds, and notes the orders that reach it.
type fakeBackend struct {
	info   api.Info
	view   api.View
	errors []mqtt.Error
	hosts  api.Hosts
	stints []ledger.Stint
	// outcome, if set, decides how a call ends.
	outcome func(context.Context) error

	orders  []api.Steering
	reloads int
	// built are the sections of the last view.
	built atomic.Pointer[[]api.Section]
}

func (b *fakeBackend) end(ctx context.Context) error {
	if b.outcome == nil {
		return nil
	}
	return b.outcome(ctx)
}

func (b *fakeBackend) Info(ctx context.Context) (api.Info, error)   { return b.info, b.end(ctx) }
func (b *fakeBackend) Hosts(ctx context.Context) (api.Hosts, error) { return b.hosts, b.end(ctx) }

func (b *fakeBackend) Errors(ctx context.Context) ([]mqtt.Error, error) { return b.errors, b.end(ctx) }

func (b *fakeBackend) View(ctx context.Context, sections ...api.Section) (api.View, error) {
	b.built.Store(&sections)
	return b.view, b.end(ctx)
}

func (b *fakeBackend) Ledger(ctx context.Context, _ time.Time, visit func(ledger.Stint) error) error {
	for _, s := range b.stints {
		if err := visit(s); err != nil {
			return err
		}
	}
	return b.end(ctx)
}

func (b *fakeBackend) Why(ctx context.Context, _ string) (api.Why, error) {
	return api.Why{}, b.end(ctx)
}

func (b *fakeBackend) Steer(ctx context.Context, s api.Steering) (api.Steered, error) {
	b.orders = append(b.orders, s)
	return api.Steered{Count: len(s.Hosts)}, b.end(ctx)
}

func (b *fakeBackend) Reload(ctx context.Context) (api.Reload, error) {
	b.reloads++
	return api.Reload{Applied: true}, b.end(ctx)
}

// daemonUID is the user of the daemon that a bench stands for.
const daemonUID = 54321

// bench calls the routes with no socket between.
type bench struct {
	fakeBackend
	// caller is who the kernel says is asking, unless it fails with unknown.
	caller  api.Caller
	unknown error
	logged  strings.Builder
}

// call takes a line such as "GET /v1/info".
func (b *bench) call(line, body string) (status int, reply string) {
	identify := func(net.Conn) (peer, error) { return peer{Caller: b.caller}, b.unknown }
	handler := routes(&b.fakeBackend, access{daemonUID, nil, identify}, slog.New(slog.NewTextHandler(&b.logged, nil)))
	method, target, _ := strings.Cut(line, " ")
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(body)))
	return w.Code, strings.TrimSpace(w.Body.String())
}

// expect checks a call's status, and that its reply has some text.
func (b *bench) expect(t *testing.T, line, body string, wantStatus int, wantText string) {
	t.Helper()
	if status, reply := b.call(line, body); status != wantStatus || !strings.Contains(reply, wantText) {
		t.Errorf("%s gave %d %s\nwant %d and %s", line, status, reply, wantStatus, wantText)
	}
}
