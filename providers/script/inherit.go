package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

var _ providers.Successor = (*provider)(nil)

// NotInherited implements [providers.Successor].
func (p *provider) NotInherited(requests []providers.Inherited) []providers.Inherited {
	var b book
	text, _ := os.ReadFile(filepath.Join(p.DataDir, bookFile)) // with no book, none has been
	_ = json.Unmarshal(text, &b)
	return b.notInherited(requests)
}

func (b *book) notInherited(requests []providers.Inherited) []providers.Inherited {
	taken := map[string]bool{}
	for _, id := range b.Inherited {
		taken[id] = true
	}
	return slices.DeleteFunc(slices.Clone(requests), func(r providers.Inherited) bool { return taken[r.ID] })
}

// Inherit implements [providers.Successor]. The book has each machine before the
// scripts' own state does, because some plug-ins end those that they are not sent.
func (p *provider) Inherit(ctx context.Context, requests []providers.Inherited) error {
	var failure error
	refusal := p.withBook(ctx, func(b *book) {
		requests = b.notInherited(requests)
		if len(requests) == 0 {
			return
		}
		byFile := map[string][]providers.Inherited{}
		for _, r := range requests {
			byFile[r.File] = append(byFile[r.File], r)
			for _, in := range r.Instances {
				b.findOrAdd(in)
			}
			if r.UnderWay && b.request(r.Ownership.Launch) == nil {
				b.Requests = append(b.Requests, &request{ID: r.ID, Ownership: r.Ownership, At: r.At})
			}
		}
		failure = p.write(b)
		for name, list := range byFile {
			if failure == nil {
				failure = addToState(filepath.Join(p.DataDir, name), list)
			}
		}
		if failure == nil {
			for _, r := range requests {
				b.Inherited = append(b.Inherited, r.ID)
			}
		}
	})
	if failure != nil {
		refusal = cmp.Or(refusal, unusable(failure))
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

// addToState gives the scripts' own state file the requests that it lacks.
func addToState(path string, requests []providers.Inherited) error {
	state := map[string]json.RawMessage{}
	var list []json.RawMessage
	text, err := os.ReadFile(path)
	if err == nil && len(text) > 0 {
		state, err = scriptproto.Decode[map[string]json.RawMessage](text)
	}
	if err == nil && state["requests"] != nil {
		err = json.Unmarshal(state["requests"], &list)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, err)
	}
	has := map[string]bool{}
	for _, entry := range list {
		r, _ := scriptproto.Decode[scriptproto.Polled](entry) // one with no ID is kept, and is none of these
		has[string(r.ID)] = true
	}
	for _, r := range requests {
		if !has[r.ID] {
			list = append(list, r.Text)
		}
	}
	if state["requests"], err = json.Marshal(list); err != nil {
		return err
	}
	if text, err = json.MarshalIndent(state, "", "  "); err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o600)
}
