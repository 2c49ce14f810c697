// Package script borrows instances through a third party's five provider
// scripts, which it runs as LSF's resource connector does.
//
// The protocol can neither list instances nor tag them, so the provider keeps a
// book of what it has asked for, beside the scripts' own state.
package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Settings say where the scripts are, and what they are told. The provider's
// config file is theirs alone.
type Settings struct {
	scriptproto.Site
	// Timeout limits one run of a script.
	Timeout time.Duration `json:"timeout"`
	// Execute, if set, stands in for running a script, in a simulation.
	Execute func(ctx context.Context, op scriptproto.Operation, input []byte) ([]byte, error) `json:"-"`

	// templatesErr is why the templates could not be had when they were loaded.
	templatesErr *providers.Error
}

// Resolve implements [providers.Settings]. There is nothing to check.
func (*Settings) Resolve(providers.Site, providers.Reporter) {}

// NewSpec implements [providers.Settings].
func (*Settings) NewSpec() providers.Spec { return &spec{} }

// spec is empty: the scripts are told a template's ID, and nothing else of it.
type spec struct{}

func (*spec) Resolve(t *templates.Template, _ providers.Site, _ providers.Reporter) {
	t.Pools = []templates.Pool{{}}
}

// Scope names what decides which instances the scripts know.
func (s *Settings) Scope() string { return "with its state in " + s.DataDir }

// Templates runs getAvailableTemplates, and gives its reply. A failure is also
// a warning of every snapshot, since the provider then has no templates.
func (s *Settings) Templates(ctx context.Context) ([]byte, error) {
	// Whoever checks a configuration need not be able to write in the state folder.
	dir, err := os.MkdirTemp("", "ebroker-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	scratch := caller{Settings: *s}
	scratch.DataDir = dir
	if !writable(s.LogDir) {
		scratch.LogDir = dir
	}
	catalogue, failure := call[scriptproto.Catalogue[json.RawMessage]](ctx, &scratch, scriptproto.GetAvailableTemplates, struct{}{})
	if failure != nil {
		s.templatesErr = &providers.Error{
			Class: providers.BadTemplate, Code: "TemplatesUnknown", Message: "it has no templates until a reload finds them: " + failure.Message,
		}
		return nil, errors.New(failure.Message)
	}
	return json.Marshal(struct {
		Templates []json.RawMessage `json:"templates"`
	}{catalogue.Templates})
}

// Open implements [providers.Settings].
func (s *Settings) Open(o providers.Options) (providers.Provider, error) {
	return &provider{caller: caller{Settings: *s}, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}, nil
}

type provider struct {
	caller
	log *slog.Logger
}

// Traits implements [providers.Provider]. The protocol promises nothing.
func (*provider) Traits() providers.Traits { return providers.Traits{} }
