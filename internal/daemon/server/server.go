// Package server answers ebadmin on the daemon's Unix socket.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/daemon/server/conns"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/mqtt"
)

// The limits on a request.
const (
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 1 << 20
	readLimit      = 10 * time.Second // to send it, and to stay idle after it
	answerLimit    = 30 * time.Second // for the backend to answer it
	writeLimit     = 60 * time.Second // to answer it and to read the answer
	stopLimit      = 2 * time.Second  // to finish once the daemon is stopping
)

// Backend is the daemon, as the server needs it. Its methods are called
// concurrently and return when their context ends. They give everything, in
// any order unless the type says otherwise: the server filters and sorts
// copies, and takes nil for an empty list. Any local user may see an error's
// text, but only those who may steer are given its boot output.
type Backend interface {
	Info(ctx context.Context) (api.Info, error)
	// View need build only the sections named. None stands for all.
	View(ctx context.Context, sections ...api.Section) (api.View, error)
	// Errors gives the newest LSB_RC_MQTT_ERROR_LIMIT of each provider.
	Errors(ctx context.Context) ([]mqtt.Error, error)
	Hosts(ctx context.Context) (api.Hosts, error)
	// Why fails for a job that is not pending.
	Why(ctx context.Context, job string) (api.Why, error)
	// Ledger visits the stints that ended at a time or later, and the open ones.
	Ledger(ctx context.Context, since time.Time, visit func(ledger.Stint) error) error
	// Steer is given only what has passed [api.Steering.Check], from a caller
	// who may steer. It returns once the effect is stored. The server logs it.
	Steer(ctx context.Context, s api.Steering) (api.Steered, error)
	// Reload reports faulty files in its reply, and not as an error.
	Reload(ctx context.Context) (api.Reload, error)
}

// rehearser is a backend that may be a dry run.
type rehearser interface{ DryRun() bool }

// originOf is what an answer's header already says.
func originOf(w http.ResponseWriter) api.Origin {
	return api.Origin{DryRun: w.Header().Get(api.DryRunHeader) != ""}
}

// Serve answers requests until ctx ends, and then returns nil. It closes the listener.
// Root, the daemon's user and members of the admins may steer.
func Serve(ctx context.Context, listener net.Listener, backend Backend, log *slog.Logger, admins ...Group) error {
	server := &http.Server{
		Handler:        routes(backend, access{os.Geteuid(), admins, identify}, log),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readLimit,
		WriteTimeout:   writeLimit,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ConnContext:    withConn,
		ConnState:      conns.Limit(),
	}
	defer server.Close()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off whoever is left
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", listener.Addr(), err)
	}
	return nil
}

// request is a call that has arrived whole.
type request struct {
	api.Query
	body []byte
	conn net.Conn
}

// endpoint answers one route.
type endpoint[Reply any] func(ctx context.Context, r request) (Reply, error)

// refusal is an error with a status of its own.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// markable is a reply that embeds [api.Origin].
type markable[Reply any] interface {
	*Reply
	SetOrigin(api.Origin)
}

// handle serves an endpoint as JSON.
func handle[Reply any, Marked markable[Reply]](answer endpoint[Reply]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), answerLimit)
		defer cancel()
		reply, err := answer(ctx, request)
		if err != nil {
			writeError(w, err)
			return
		}
		Marked(&reply).SetOrigin(originOf(w))
		writeJSON(w, http.StatusOK, reply)
	}
}

// readRequest reads to the end, so that nothing is done for a request that is cut off.
func readRequest(w http.ResponseWriter, r *http.Request) (request, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request{}, refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", maxBodyBytes)
	}
	if err != nil {
		return request{}, refuse(http.StatusRequestTimeout, "the request did not arrive whole within %s", readLimit)
	}
	query, err := api.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return request{}, refuse(http.StatusBadRequest, "%v", err)
	}
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return request{query, body, conn}, nil
}

func writeError(w http.ResponseWriter, err error) {
	status, message := http.StatusInternalServerError, err.Error()
	if refused, ok := errors.AsType[*refusal](err); ok {
		status = refused.status
	} else if reason := cutShort(err); reason != "" {
		status, message = http.StatusServiceUnavailable, reason
	}
	writeJSON(w, status, api.Failure{Origin: originOf(w), Message: message})
}

// cutShort says why a request's context ended, or nothing for any other error.
func cutShort(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("ebrokerd had no answer within %s (see its log)", answerLimit)
	case errors.Is(err, context.Canceled):
		return "ebrokerd is stopping"
	}
	return ""
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	text, err := json.Marshal(body)
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a caller that has gone needs no answer
}
