package core_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
)

func (w *world) entries(kind fleet.Kind) (all []store.Entry) {
	_ = w.disk.Dump(context.Background(), func(e store.Entry) error { // memory never fails
		if e.Kind == string(kind) {
			all = append(all, e)
		}
		return nil
	})
	return all
}

func (w *world) overwrite(e store.Entry) {
	w.damaged = true
	if err := w.disk.Write(context.Background(), []store.Entry{e}); err != nil {
		w.t.Fatalf("writing: %v", err)
	}
}

// The first release could store such a launch, and then panicked at every start.
func TestALaunchWithNoPoolsIsSetAside(t *testing.T) {
	w := busy(t, 2)
	w.overwrite(store.Entry{Kind: "launch", Key: "t", Value: fmt.Appendf(nil,
		`{"token":"t","cluster":"one","owner":"us","provider":"a","templateId":"one","version":%q,"account":"default",
		"count":3,"min":1,"pools":null,"createdAt":"2026-01-05T00:01:00Z","phase":"asked","expect":3}`, w.cfg.Templates[0].Version())})
	w.start()
	w.submit(scheduler.Job{}, time.Hour)
	w.run(5 * time.Minute)
	w.start()
	w.wantStates(times(3, "allocated"))
	w.wantErrors("RecordSetAside")
	if message := w.errors[0].Message; !strings.Contains(message, `launch "t"`) || !strings.Contains(message, "no pool") || len(w.entries("damaged")) != 1 {
		t.Errorf("the error is %q, and set aside are %q", message, w.entries("damaged"))
	}
}

func TestABusyHostWhoseRecordIsDamagedIsFoundAgain(t *testing.T) {
	w := busy(t, 2)
	e := w.entries(fleet.HostKind)[0]
	e.Value = e.Value[:40]
	w.overwrite(e)
	w.start()
	w.run(3 * time.Hour)
	w.wantStates(times(2, "allocated"))
	w.wantErrors("RecordSetAside")
}

// Each value of each record of the sample store is spoilt in turn, in several ways.
func TestNoSingleRecordKeepsTheCoreFromRunning(t *testing.T) {
	sample := must(bolt.Read(unpack(t, store.Format, t.TempDir())))(t)
	defer sample.Close()
	tried := map[string]bool{}
	for name, record := range contents(t, sample) {
		kind, key, _ := strings.Cut(name, "/")
		object, _ := record.(map[string]any)
		like := fmt.Sprint(kind, slices.Sorted(maps.Keys(object)), object["state"])
		if tried[like] || kind == "meta" {
			continue
		}
		tried[like] = true
		spoil(record, func() {
			w := newWorld(t, priced(config.Budget{PerDay: new(500.0)}), false)
			must(store.Copy(t.Context(), sample, w.disk, false))(t)
			value := must(json.Marshal(record))(t)
			defer func() {
				if cause := recover(); cause != nil || t.Failed() {
					t.Fatalf("with the %s %s: %v", kind, value, cause)
				}
			}()
			w.overwrite(store.Entry{Kind: kind, Key: key, Value: value})
			w.now = epoch.Add(24 * time.Minute)
			w.start()
			w.step(core.Resume{}, core.Release{Name: "one"})
			w.submit(scheduler.Job{}, time.Minute)
			w.run(30 * time.Second)
		})
	}
	if len(tried) < 9 {
		t.Errorf("only these were tried: %v", tried)
	}
}

// spoil replaces each part of some JSON in turn, and calls try each time.
func spoil(v any, try func()) {
	replace := func(part any, set func(any)) {
		bad := []any{nil}
		switch part.(type) {
		case float64:
			bad = append(bad, -1, 1<<62)
		case string:
			bad = append(bad, "nonsense", "9999-12-31T00:00:00Z")
		}
		for _, value := range bad {
			set(value)
			try()
		}
		set(part)
		spoil(part, try)
	}
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			replace(v[key], func(part any) { v[key] = part })
		}
	case []any:
		for i := range v {
			replace(v[i], func(part any) { v[i] = part })
		}
	}
}

func TestTemplatesThatCannotBeListedAreNotRemoved(t *testing.T) {
	cfg := site(template("a", "one", 0, 5, 1))
	w := started(t, cfg)
	w.step(core.Hold{Template: "one"}, core.Request{Template: "one", Account: "default", Count: 2})
	unknown := site()
	unknown.Providers = []*config.Provider{{Name: "a", TemplatesUnknown: true}}
	w.configure(unknown)
	w.start()
	w.configure(cfg)
	w.run(time.Minute)
	w.wantStates("")
	w.step(core.Release{Name: "one"})
	w.run(2 * time.Minute)
	w.wantStates("allocated allocated")
}

func TestAProviderWithTheSameSettingsHasNotMoved(t *testing.T) {
	now := []fleet.Opened{{Provider: fleet.Provider{Name: "a", Type: "plain", Scope: "east", Settings: []byte(`{"region":"east"}`)}}}
	for settings, refused := range map[string]bool{`{"region":"east"}`: false, `{"region":"west"}`: true} {
		if err := fleet.CheckScopes([]fleet.Provider{{Name: "a", Type: "plaxn", Settings: []byte(settings)}}, now); (err != nil) != refused {
			t.Errorf("with the stored settings %s: %v", settings, err)
		}
	}
}
