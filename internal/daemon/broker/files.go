package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/providers"
)

// fileInterval is how often the configuration's files are looked at.
const fileInterval = 5 * time.Second

// fileChanges is what one look at the files of one load has found.
type fileChanges struct {
	of    *config.Files
	names []string
}

// changedFiles are those that differ from what a configuration was loaded from.
func (b *Broker) changedFiles(cfg *config.Config) []string {
	if last := b.fileChanges.Load(); last != nil && last.of == cfg.Files() {
		return last.names
	}
	return nil
}

// watchFiles tells once of each file that has changed. It waits for a second look,
// so that an edit which is reloaded at once is no error.
func (t *term) watchFiles(ctx context.Context) {
	var (
		last fileChanges
		told []string
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(fileInterval):
		}
		v := t.view.Load()
		if v == nil {
			continue
		}
		now := lookAt(ctx, v.Config.Files())
		t.fileChanges.Store(&now)
		if now.of != last.of {
			last.names, told = nil, nil
		}
		lasting := slices.DeleteFunc(slices.Clone(now.names), func(name string) bool { return !slices.Contains(last.names, name) })
		if news := slices.DeleteFunc(slices.Clone(lasting), func(name string) bool { return slices.Contains(told, name) }); len(news) > 0 {
			t.answer(ctx, core.Failed{Err: &providers.Error{Class: faults.ClassConfig, Code: "FilesChanged", Message: fmt.Sprintf(
				"%s changed since the configuration was loaded; the old text counts until `ebadmin rc reload`", problem.Printable(strings.Join(news, ", ")))}})
		}
		last, told = now, lasting
	}
}

// lookAt does not hold up the end of a term for a file server that hangs.
func lookAt(ctx context.Context, files *config.Files) fileChanges {
	found := make(chan []string, 1)
	go func() { found <- files.Changed() }()
	select {
	case names := <-found:
		return fileChanges{files, names}
	case <-ctx.Done():
		return fileChanges{}
	}
}
