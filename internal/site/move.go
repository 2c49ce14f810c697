package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
)

// errStoreUnread is wrapped where a move cannot be judged until the configured store answers.
var errStoreUnread = errors.New("the store cannot be read")

// settle has the state folder remember the cluster's name and the store's place.
// It refuses a change of either that would leave hosts behind.
func (s *Site) settle(ctx context.Context, cfg *config.Config) error {
	dir, now := cfg.Daemon.StateDir, store.Home{Cluster: cfg.Cluster, Etcd: cfg.Etcd}
	owner, err := store.ReadOwner(dir)
	if err != nil {
		return err
	}
	former, err := store.ReadHome(dir)
	if err == nil && former == nil && owner != "" && now.InEtcd() {
		former, err = findFormerHome(ctx, dir, now, owner)
	}
	if err == nil && former != nil && !former.Same(now) {
		err = s.checkMove(ctx, cfg, *former, now, owner)
	}
	if err != nil {
		return err
	}
	return store.WriteHome(dir, now)
}

// findFormerHome serves a folder that remembers only its owner ID. Unless the
// configured store has been used, it looks for another that has this ID.
func findFormerHome(ctx context.Context, dir string, now store.Home, owner string) (*store.Home, error) {
	current, err := readContents(ctx, dir, now)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	if current.owner != "" {
		return nil, nil
	}
	client, err := etcd.NewClient(now.Etcd, now.Cluster)
	if err != nil {
		return nil, err
	}
	var candidates []store.Home
	clusters, _ := client.Clusters(ctx) // our user may be confined to one
	for _, name := range clusters {
		candidates = append(candidates, store.Home{Cluster: name, Etcd: now.Etcd})
	}
	for _, home := range append(candidates, store.Home{Cluster: now.Cluster}) {
		found, err := readContents(ctx, dir, home)
		if err == nil && found.owner == owner && (len(found.live) > 0 || found.leader != "") {
			return &home, nil
		}
	}
	return nil, nil
}

func (s *Site) checkMove(ctx context.Context, cfg *config.Config, former, now store.Home, owner string) error {
	dir := cfg.Daemon.StateDir
	old, err := readContents(ctx, dir, former)
	if errors.Is(err, bolt.ErrInUse) {
		return err
	} else if err != nil {
		s.Log.Warn("the store that this folder last used cannot be read: " + err.Error())
	}
	if former.Cluster != now.Cluster {
		return s.checkRename(ctx, cfg, former, outlastLeader(ctx, dir, former, old), owner)
	}
	if len(old.live) == 0 && old.leader == "" {
		return nil
	}
	current, err := readContents(ctx, dir, now)
	if err != nil && now.InEtcd() {
		return fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	if old.leader != "" && old.leader == current.leader {
		return nil // other endpoints of the same store
	}
	old = outlastLeader(ctx, dir, former, old)
	if old.leader != "" {
		return fmt.Errorf("the store was in %s, where a daemon still leads: %s. Stop it first. %s", placeOf(former), old.leader, copyAdvice(former, now))
	}
	maps.DeleteFunc(old.live, func(h liveHost, _ bool) bool { return current.live[h] })
	if len(old.live) == 0 {
		return nil
	}
	if left := old.notShownGone(s.list(ctx, cfg, false)); len(left) > 0 {
		return fmt.Errorf("the store was in %s, and has %s that the one in %s lacks. %s",
			placeOf(former), count(len(left), "live host"), placeOf(now), copyAdvice(former, now))
	}
	return nil
}

// outlastLeader reads a store again once its leader has gone, or has proved to
// be alive: one that was killed seems to lead until its lease lapses.
func outlastLeader(ctx context.Context, dir string, home store.Home, found contents) contents {
	limited, cancel := context.WithTimeout(ctx, etcd.Lease+2*time.Second)
	defer cancel()
	for found.leader != "" && pause(limited, time.Second) {
		if again, err := readContents(ctx, dir, home); err == nil {
			found = again
		}
	}
	return found
}

// checkRename wants proof that the old name has no hosts: from its store, or
// else from every cloud. Whichever knows of one is believed.
func (s *Site) checkRename(ctx context.Context, cfg *config.Config, former store.Home, old contents, owner string) error {
	refuse := func(cause string) error {
		return fmt.Errorf("this folder belongs to cluster %s, and the configuration is for %s; %s. "+
			"Keep the name until `ebadmin rc return --all` has returned its hosts, and stop every daemon before you change it. "+
			"For a separate cluster, set another EBROKERD_STATE_DIR", former.Cluster, cfg.Cluster, cause)
	}
	if old.leader != "" {
		return refuse("a daemon still leads under the old name: " + old.leader)
	}
	if owner == "" && old.owner == "" {
		return nil // it has never launched anything
	}
	before := *cfg
	before.Cluster = former.Cluster
	listings := s.list(ctx, &before, false)
	left := old.notShownGone(listings)
	for _, l := range listings {
		if doubt := cmp.Or(l.err, l.Incomplete()); doubt != nil && old.owner == "" {
			return refuse(fmt.Sprintf("its store cannot be read, and %s cannot be asked for its hosts: %v", l.name, doubt))
		}
		for _, in := range l.Instances {
			ours := in.Ownership.Owner != "" && (in.Ownership.Owner == owner || in.Ownership.Owner == old.owner)
			if ours && isLive(in) {
				left[liveHost{l.name, in.ID}] = true
			}
		}
	}
	if len(left) > 0 {
		return refuse("under the new name, " + count(len(left), "live host") + " would never be returned")
	}
	return nil
}

func placeOf(home store.Home) string {
	if home.InEtcd() {
		return "etcd at " + strings.Join(slices.Sorted(slices.Values(home.Etcd.Endpoints)), ", ")
	}
	return "the state folder"
}

func copyAdvice(former, now store.Home) string {
	switch {
	case !former.InEtcd():
		return "Bring it along with `ebrokerd store copy bbolt etcd`"
	case !now.InEtcd():
		return "To bring it along, run `ebrokerd store copy etcd bbolt` with the old EBROKERD_ETCD_ENDPOINTS"
	default:
		return "To bring it along, run `ebrokerd store backup FILE` with the old EBROKERD_ETCD_ENDPOINTS, and `ebrokerd store copy FILE etcd` with the new"
	}
}
