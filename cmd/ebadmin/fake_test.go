package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/mqtt"
)

// now is the time at which the scripts' files are taken to have been written.
var now = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// fakeDaemon answers from the JSON files of a script's folder, and writes each
// order that it gets to order.json. While the file "failure" exists, its text
// is the answer to everything.
type fakeDaemon struct{ dir string }

func load[Reply any](d fakeDaemon, name string) (reply Reply, err error) {
	if text, err := os.ReadFile(filepath.Join(d.dir, "failure")); err == nil {
		return reply, errors.New(string(text[:len(text)-1]))
	}
	text, err := os.ReadFile(filepath.Join(d.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return reply, nil
	}
	return reply, errors.Join(err, json.Unmarshal(text, &reply))
}

func (d fakeDaemon) Info(context.Context) (api.Info, error) { return load[api.Info](d, "info.json") }

func (d fakeDaemon) Hosts(context.Context) (api.Hosts, error) {
	return load[api.Hosts](d, "hosts.json")
}

func (d fakeDaemon) Errors(context.Context) ([]mqtt.Error, error) {
	return load[[]mqtt.Error](d, "errors.json")
}

func (d fakeDaemon) Reload(context.Context) (api.Reload, error) {
	return load[api.Reload](d, "reload.json")
}

func (d fakeDaemon) Why(_ context.Context, job string) (api.Why, error) {
	return load[api.Why](d, "why-"+job+".json")
}

// View keeps the readings as old as they were at now.
func (d fakeDaemon) View(context.Context, ...api.Section) (api.View, error) {
	view, err := load[api.View](d, "view.json")
	readings := []api.Reading{view.Observation}
	for _, p := range view.Providers {
		readings = append(readings, p.Snapshot)
	}
	for _, r := range readings {
		if r.At != nil {
			*r.At = time.Now().Add(r.At.Sub(now))
		}
	}
	return view, err
}

// Ledger ends the open stints at the present.
func (d fakeDaemon) Ledger(_ context.Context, since time.Time, visit func(ledger.Stint) error) error {
	stints, err := load[[]ledger.Stint](d, "ledger.json")
	for _, s := range stints {
		if s.Open {
			s.To = time.Now()
		}
		if err == nil && !s.To.Before(since) {
			err = visit(s)
		}
	}
	return err
}

func (d fakeDaemon) Steer(_ context.Context, s api.Steering) (api.Steered, error) {
	order, err := json.Marshal(s)
	if err := errors.Join(err, os.WriteFile(filepath.Join(d.dir, "order.json"), order, 0o600)); err != nil {
		return api.Steered{}, fmt.Errorf("noting the order: %w", err)
	}
	return load[api.Steered](d, "steered.json")
}
