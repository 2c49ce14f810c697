package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
	"github.com/ebroker-project/ebroker/providers"
)

// contents is what a store holds that a move could leave behind. It is zero for
// a store that is empty, or cannot be read.
type contents struct {
	owner, leader string
	live          map[liveHost]bool
	// accounts are those that the providers have been working in, by provider.
	accounts map[string]string
}

// liveHost has no instance ID if it stands for a launch that is under way.
type liveHost struct{ provider, instanceID string }

// readContents changes nothing in the store.
func readContents(ctx context.Context, dir string, home store.Home) (contents, error) {
	if !home.InEtcd() {
		return readFolder(ctx, dir)
	}
	client, err := etcd.NewClient(home.Etcd, home.Cluster)
	if err != nil {
		return contents{}, err
	}
	leader, err := client.Leader(ctx)
	if err != nil {
		return contents{}, err
	}
	backend, err := client.Reader()
	if err != nil {
		return contents{}, err
	}
	defer backend.Close()
	found, err := contentsOf(ctx, backend)
	found.leader = leader
	return found, err
}

func readFolder(ctx context.Context, dir string) (found contents, err error) {
	unlock, err := bolt.Lock(ctx, dir)
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	backend, err := bolt.Read(filepath.Join(dir, bolt.File))
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	defer backend.Close()
	return contentsOf(ctx, backend)
}

func contentsOf(ctx context.Context, backend store.Backend) (contents, error) {
	owner, records, err := store.Peek(ctx, backend)
	if err != nil {
		return contents{}, err
	}
	found := contents{owner: owner, live: map[liveHost]bool{}, accounts: map[string]string{}}
	for _, p := range records.Providers {
		found.accounts[p.Name] = p.CloudAccount
	}
	for _, h := range records.Hosts {
		if h.State != fleet.Done {
			found.live[liveHost{h.Provider, h.Instance.ID}] = true
		}
	}
	for _, l := range records.Launches {
		if l.Phase != fleet.Settled {
			found.live[liveHost{provider: l.Provider}] = true
		}
	}
	return found, nil
}

// peekContents reads the configured store if that can be done at once, and is zero otherwise.
func peekContents(ctx context.Context, cfg *config.Config) contents {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	place := InBolt
	if len(cfg.Etcd.Endpoints) > 0 {
		place = InEtcd
	}
	backend, err := openSource(cfg, place)
	if err != nil {
		return contents{}
	}
	defer backend.Close()
	found, _ := contentsOf(ctx, backend) // it is zero on a failure
	return found
}

// failOtherAccounts fails each listing of another account than its provider's live hosts are in.
func (c contents) failOtherAccounts(listings []listing) {
	inUse := map[string]bool{}
	for h := range c.live {
		inUse[h.provider] = true
	}
	for i := range listings {
		l := &listings[i]
		wanted := c.accounts[l.name]
		if l.err == nil && inUse[l.name] && wanted != "" && l.CloudAccount != "" && l.CloudAccount != wanted {
			l.Snapshot, l.err = providers.Snapshot{}, fmt.Errorf("its credentials are for %s, and its hosts are in %s", l.CloudAccount, wanted)
		}
	}
}

// notShownGone gives the live hosts, less those whose cloud has been listed without them.
func (c contents) notShownGone(listings []listing) map[liveHost]bool {
	c.failOtherAccounts(listings)
	listed, seen := map[string]bool{}, map[liveHost]bool{}
	for _, l := range listings {
		listed[l.name] = l.err == nil && l.Incomplete() == nil
		for _, in := range l.Instances {
			seen[liveHost{l.name, in.ID}] = isLive(in)
		}
	}
	left := map[liveHost]bool{}
	maps.Copy(left, c.live)
	maps.DeleteFunc(left, func(h liveHost, _ bool) bool { return listed[h.provider] && !seen[h] })
	return left
}

// isLive is true of a stopped instance too, whose disks are billed until it is returned.
func isLive(in providers.Instance) bool {
	return in.State != providers.Ending && in.State != providers.Gone
}
