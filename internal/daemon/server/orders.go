package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/ebroker-project/ebroker/internal/api"
)

// orders are the routes that change the daemon. Each is logged with who asked.
type orders struct {
	backend Backend
	access  access
	log     *slog.Logger
}

func (o orders) steer(ctx context.Context, r request) (api.Steered, error) {
	who, log, err := o.admit(r)
	if err != nil {
		return api.Steered{}, err
	}
	s, err := readSteering(r.body)
	if err != nil {
		return api.Steered{}, refuse(http.StatusBadRequest, "%v", err)
	}
	s.By = who
	log = log.With("order", string(bytes.TrimSpace(r.body)))

	steered, err := o.backend.Steer(ctx, s)
	if err != nil {
		log.Warn("an order failed", "error", err)
		return api.Steered{}, unsettled(err)
	}
	log.Info("carried out an order")
	return steered, nil
}

func (o orders) reload(ctx context.Context, r request) (api.Reload, error) {
	_, log, err := o.admit(r)
	if err != nil {
		return api.Reload{}, err
	}
	log.Info("asked to reload")
	reload, err := o.backend.Reload(ctx)
	reload.Changes, reload.Problems = list(reload.Changes), list(reload.Problems)
	return reload, unsettled(err)
}

// admit also gives a log that names the caller.
func (o orders) admit(r request) (api.Caller, *slog.Logger, error) {
	who, err := o.access.admit(r.conn)
	log := o.log.With("user", who.User, "uid", who.UID, "pid", who.PID)
	if err != nil {
		log.Warn("refused an order", "error", err)
	}
	return who, log, err
}

// readSteering refuses a field that it does not know: one from a newer ebadmin
// may be what narrows the order.
func readSteering(body []byte) (s api.Steering, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, fmt.Errorf("the order cannot be read: %w", err)
	}
	if !json.Valid(body) {
		return s, errors.New("the order cannot be read: there is more after it")
	}
	return s, s.Check()
}

// unsettled says of an order that was cut short that it may have taken effect.
func unsettled(err error) error {
	if reason := cutShort(err); reason != "" {
		return refuse(http.StatusServiceUnavailable, "%s; %s", reason, api.Unsettled)
	}
	return err
}
