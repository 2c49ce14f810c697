package site

import (
	"context"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/providers"
)

// listLimit bounds a command's wait for one provider's snapshot.
const listLimit = 5 * time.Minute

// listing is one provider's snapshot, taken with no daemon.
type listing struct {
	name     string
	provider providers.Provider
	providers.Snapshot
	err error
}

// list takes a snapshot of every provider at once, with their offers if asked.
func (s *Site) list(ctx context.Context, cfg *config.Config, offers bool) []listing {
	var listings []listing
	for _, p := range cfg.Providers {
		if p.Settings != nil {
			l := listing{name: p.Name}
			l.provider, l.err = s.Provider(cfg.Cluster, p)
			listings = append(listings, l)
		}
	}
	var group sync.WaitGroup
	for i := range listings {
		var q providers.Query
		for _, t := range cfg.Templates {
			if offers && t.Provider == listings[i].name && t.Unusable == "" {
				q.Templates = append(q.Templates, t)
			}
		}
		if listings[i].err == nil {
			group.Go(func() { listings[i].take(ctx, q) })
		}
	}
	group.Wait()
	return listings
}

// take asks until it is not throttled, and a few times if the cloud falters.
func (l *listing) take(ctx context.Context, q providers.Query) {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	for tries := 1; ; tries++ {
		l.Snapshot, l.err = l.provider.Snapshot(ctx, q)
		e := providers.AsError(l.err)
		again := e != nil && (e.Class == providers.Throttle || (e.Class == providers.Transient && tries < 3))
		if !again || !pause(ctx, max(e.RetryAfter, time.Second/2)) {
			return
		}
	}
}

// pause waits, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
