package process_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
)

// gateVariable has this program be the daemon, with its commits gated at that URL.
const gateVariable = "EBROKER_TEST_GATE"

func TestMain(m *testing.M) {
	if gate := os.Getenv(gateVariable); gate != "" {
		log.Fatal(runGated(context.Background(), gate))
	}
	os.Exit(m.Run())
}

// runGated is the daemon without its socket. No outsider can stop ebrokerd
// itself just before and just after a commit.
func runGated(ctx context.Context, gate string) error {
	s := &site.Site{Dir: os.Getenv("LSF_ENVDIR"), Getenv: os.Getenv, Log: slog.Default()}
	cfg, err := s.Valid(os.Stderr)
	if err != nil {
		return err
	}
	file, err := bolt.OpenFile(filepath.Join(cfg.Daemon.StateDir, bolt.File))
	if err != nil {
		return err
	}
	kept, err := store.Open(ctx, gatedFile{file, gate}, "ours")
	if err != nil {
		return err
	}
	b, err := broker.New(broker.Options{Config: cfg, Site: s, Store: kept, Log: s.Log})
	if err != nil {
		return err
	}
	return b.Run(ctx)
}

type gatedFile struct {
	store.Backend
	gate string
}

func (g gatedFile) Write(ctx context.Context, entries []store.Entry) error {
	pass := func(stage string) error {
		reply, err := http.Post(g.gate+"/"+url.PathEscape(stage+describe(entries)), "", http.NoBody)
		if err == nil {
			err = reply.Body.Close()
		}
		return err
	}
	if err := pass("commit of "); err != nil {
		return err
	}
	if err := g.Backend.Write(ctx, entries); err != nil {
		return err
	}
	return pass("committed ")
}

// describe names a kind of commit, by the stages that its records have reached.
func describe(entries []store.Entry) string {
	kinds := map[string]bool{}
	for _, e := range entries {
		var record map[string]any
		_ = json.Unmarshal(e.Value, &record) // a deletion has no stage
		kinds[strings.Join(append([]string{e.Kind}, stages(record)...), "+")] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(kinds)), ", ")
}

// stages are the flags that a record has set, and the states of its machines.
func stages(record map[string]any) (words []string) {
	for _, key := range slices.Sorted(maps.Keys(record)) {
		switch part, _ := record[key].(map[string]any); key {
		case "state", "phase", "closure", "termination", "stage", "before", "after":
			words = append(words, fmt.Sprint(record[key]))
		case "membership", "eviction", "hooks":
			words = append(words, stages(part)...)
		default:
			if record[key] == true {
				words = append(words, key)
			}
		}
	}
	return words
}
