package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
	"github.com/ebroker-project/ebroker/internal/sys/lockfile"
)

// election is etcd's.
type election struct {
	*etcd.Client
	site   *Site
	cfg    *config.Config
	inLine atomic.Bool
}

// newElection finds at the start what a standby would find only on taking over.
// What etcd is needed for, and is away for, is left to the campaign.
func (s *Site) newElection(ctx context.Context, cfg *config.Config) (broker.Election, error) {
	client, err := etcd.NewClient(cfg.Etcd, cfg.Cluster)
	if err != nil {
		return nil, err
	}
	if err := tryStateDir(cfg.Daemon.StateDir); err != nil {
		return nil, inStateDir(cfg, err)
	}
	e := &election{Client: client, site: s, cfg: cfg}
	if err := s.settle(ctx, cfg); errors.Is(err, errStoreUnread) {
		return e, nil
	} else if err != nil {
		return nil, inStateDir(cfg, err)
	}
	if reader, err := client.Reader(); err == nil {
		defer reader.Close()
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = e.follow(ctx, reader) // the campaign tries again, and says why it fails
	}
	return e, nil
}

func tryStateDir(dir string) error {
	if err := lockfile.MakeFolder(dir); err != nil {
		return err
	}
	trial, err := os.CreateTemp(dir, "trial")
	if err != nil {
		return err
	}
	_, err = store.ReadOwner(dir)
	return errors.Join(err, trial.Close(), os.Remove(trial.Name()))
}

func (e *election) InLine() bool { return e.inLine.Load() }

func (e *election) Campaign(ctx context.Context) (broker.Victory, error) {
	if err := e.site.settle(ctx, e.cfg); errors.Is(err, errStoreUnread) {
		return broker.Victory{}, err
	} else if err != nil {
		return broker.Victory{}, fmt.Errorf("%w: %w", broker.ErrUnfit, inStateDir(e.cfg, err))
	}
	host, _ := os.Hostname()
	self := fmt.Sprintf("process %d on %s, at socket %s", os.Getpid(), host, e.cfg.Daemon.Socket)
	backend, err := e.StandBy(ctx, self, func(leaders *etcd.Backend) error {
		err := e.follow(ctx, leaders)
		e.inLine.Store(err == nil)
		return err
	})
	e.inLine.Store(false)
	if err != nil {
		return broker.Victory{}, err
	}
	won, err := e.open(ctx, backend)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer) {
		err = fmt.Errorf("%w: %w", broker.ErrUnfit, err)
	}
	if err != nil {
		return broker.Victory{}, errors.Join(err, backend.Close())
	}
	return won, nil
}

func (e *election) open(ctx context.Context, backend *etcd.Backend) (won broker.Victory, err error) {
	dir := e.cfg.Daemon.StateDir
	kept, err := store.ReadOwner(dir)
	if err != nil {
		return won, inStateDir(e.cfg, err)
	}
	stored, err := store.OwnerIn(ctx, backend)
	if err != nil {
		return won, err
	}
	if stored == "" && kept != "" {
		won.Errors = append(won.Errors, storeMissing("store of cluster "+e.cfg.Cluster+" in etcd"))
	}
	if err := store.Upgrade(ctx, backend, func(format int) error { return bolt.KeepFormat(ctx, backend, dir, format) }); err != nil {
		return won, err
	}
	won.Store, err = store.Open(ctx, backend, cmp.Or(kept, store.NewOwner()))
	if err != nil {
		return won, err
	}
	return won, e.keepOwner(won.Store.Owner())
}

// follow learns the owner ID of a store that another daemon may be leading.
func (e *election) follow(ctx context.Context, backend *etcd.Backend) error {
	owner, err := store.OwnerIn(ctx, backend)
	if err != nil {
		return err
	}
	return e.keepOwner(owner)
}

// keepOwner puts the store's owner ID in the state folder, for the day when etcd is lost.
func (e *election) keepOwner(owner string) error {
	dir := e.cfg.Daemon.StateDir
	kept, err := store.ReadOwner(dir)
	if err != nil || owner == "" || owner == kept {
		return inStateDir(e.cfg, err)
	}
	if kept != "" {
		e.site.Log.Warn("the store in etcd has another owner ID than the state folder, and prevails; "+
			"instances of the folder's are strays until `ebadmin rc adopt "+kept+"`", "owner", owner)
	}
	return inStateDir(e.cfg, store.WriteOwner(dir, owner))
}
