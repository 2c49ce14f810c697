package site

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"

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
	found := contents{owner: owner, live: map[liveHost]bool{}}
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

// notShownGone gives the live hosts, less those whose cloud has been listed without them.
func (c contents) notShownGone(listings []listing) map[liveHost]bool {
	listed, seen := map[string]bool{}, map[liveHost]bool{}
	for _, l := range listings {
		listed[l.name] = l.err == nil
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
