package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
	"github.com/ebroker-project/ebroker/providers"
)

// openStore gives a broker its store, or the election in which to win one.
func openStore(ctx context.Context, o *broker.Options) (err error) {
	cfg := o.Config
	switch {
	case o.DryRun:
		o.Store, err = store.Open(ctx, &store.Memory{}, ownerOf(cfg))
		return err
	case len(cfg.Etcd.Endpoints) > 0:
		client, err := etcd.NewClient(cfg.Etcd, cfg.Cluster)
		if err != nil {
			return err
		}
		o.Election = election{client, cfg}
		return inStateDir(cfg, tryStateDir(cfg.Daemon.StateDir))
	}
	owner, _ := store.ReadOwner(cfg.Daemon.StateDir) // Open tells of any fault in it
	if _, absent := os.Lstat(fileOf(cfg, InBolt)); owner != "" && errors.Is(absent, os.ErrNotExist) {
		o.Errors = append(o.Errors, &providers.Error{Class: faults.ClassStore, Code: "StoreMissing", Message: fmt.Sprintf(
			"there is an owner ID and no %s; hosts are found again by their tags. Holds, pauses, the ledger and past errors are lost", fileOf(cfg, InBolt))})
	}
	o.Store, err = bolt.Open(ctx, cfg.Daemon.StateDir, bolt.Options{Damaged: func(cause error, keptAs string) {
		o.Errors = append(o.Errors, &providers.Error{Class: faults.ClassStore, Code: "StoreDamaged", Message: fmt.Sprintf(
			"%v; it is kept as %s, and hosts are found again by their tags. Holds, pauses, the ledger and past errors are lost", cause, keptAs)})
	}})
	return inStateDir(cfg, err)
}

// tryStateDir finds at the start what a standby would find only on taking over.
func tryStateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	trial, err := os.CreateTemp(dir, "trial")
	if err != nil {
		return err
	}
	_, err = store.ReadOwner(dir)
	return errors.Join(err, trial.Close(), os.Remove(trial.Name()))
}

func inStateDir(cfg *config.Config, err error) error {
	if err != nil {
		err = fmt.Errorf("EBROKERD_STATE_DIR %s: %w", cfg.Daemon.StateDir, err)
	}
	return err
}

// ownerOf is the ID in the state folder. Where it cannot be read, one is made
// up: the instances that have joined are known for ours all the same.
func ownerOf(cfg *config.Config) string {
	owner, _ := store.ReadOwner(cfg.Daemon.StateDir)
	return cmp.Or(owner, store.NewOwner())
}

// election is etcd's.
type election struct {
	*etcd.Client
	cfg *config.Config
}

func (e election) Campaign(ctx context.Context) (*store.Store, error) {
	host, _ := os.Hostname()
	backend, err := e.Client.Campaign(ctx, fmt.Sprintf("process %d on %s, at socket %s", os.Getpid(), host, e.cfg.Daemon.Socket))
	if err != nil {
		return nil, err
	}
	dir := e.cfg.Daemon.StateDir
	var s *store.Store
	if err = store.Upgrade(ctx, backend, func(format int) error { return bolt.KeepFormat(ctx, backend, dir, format) }); err == nil {
		s, err = store.Open(ctx, backend, ownerOf(e.cfg))
	}
	if kept, _ := store.ReadOwner(dir); err == nil && kept == "" {
		err = inStateDir(e.cfg, store.WriteOwner(dir, s.Owner())) // for the day when etcd is lost
	}
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer) {
		err = fmt.Errorf("%w: %w", broker.ErrUnfit, err)
	}
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return s, nil
}

// The places that a store can be copied between. Any other name is a file's.
const (
	InBolt = "bbolt"
	InEtcd = "etcd"
)

// CopyStore copies the state from one place to another. No daemon may be
// using bbolt, if that is either place, or etcd, if that is written.
func CopyStore(ctx context.Context, cfg *config.Config, from, to string, replace bool) (copied Copied, err error) {
	copied.To = fileOf(cfg, to)
	if from == to {
		return copied, fmt.Errorf("%s cannot be copied onto itself", from)
	}
	if from == InBolt || to == InBolt {
		var unlock func() error
		if unlock, err = bolt.Lock(ctx, cfg.Daemon.StateDir); err != nil {
			return copied, inStateDir(cfg, err)
		}
		defer func() { err = errors.Join(err, unlock()) }()
	}
	source, err := openSource(cfg, from)
	if err != nil {
		return copied, err
	}
	defer source.Close()
	var owner string
	fill := func(target store.Backend) error {
		copied.Records, err = store.Copy(ctx, source, target, replace)
		if err == nil && to == InBolt {
			owner, err = store.OwnerIn(ctx, target)
		}
		return err
	}
	if to == InEtcd {
		err = asLeader(ctx, cfg, fill)
	} else if _, absent := os.Lstat(fileOf(cfg, to)); absent == nil && !replace {
		err = store.ErrOccupied
	} else {
		err = bolt.Create(fileOf(cfg, to), fill)
		if err == nil && to == InBolt {
			err = store.WriteOwner(cfg.Daemon.StateDir, owner)
		}
	}
	if errors.Is(err, store.ErrOccupied) {
		err = fmt.Errorf("%s: %w; add --force to replace it", fileOf(cfg, to), err)
	}
	return copied, err
}

func fileOf(cfg *config.Config, place string) string {
	if place == InBolt {
		return filepath.Join(cfg.Daemon.StateDir, bolt.File)
	}
	return place
}

func etcdOf(cfg *config.Config) (*etcd.Client, error) {
	if len(cfg.Etcd.Endpoints) == 0 || cfg.Cluster == "" {
		return nil, errors.New("the store in etcd is found by EBROKERD_ETCD_ENDPOINTS and the cluster's name; set both")
	}
	return etcd.NewClient(cfg.Etcd, cfg.Cluster)
}

func openSource(cfg *config.Config, place string) (store.Backend, error) {
	if place != InEtcd {
		b, err := bolt.Read(fileOf(cfg, place))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fileOf(cfg, place), err)
		}
		return b, nil
	}
	client, err := etcdOf(cfg)
	if err != nil {
		return nil, err
	}
	return client.Reader()
}

func asLeader(ctx context.Context, cfg *config.Config, do func(store.Backend) error) error {
	client, err := etcdOf(cfg)
	if err != nil {
		return err
	}
	if leader, err := client.Leader(ctx); err != nil || leader != "" {
		return cmp.Or(err, fmt.Errorf("stop every daemon first; the leader is %s", leader))
	}
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	backend, err := client.Campaign(limited, "`ebrokerd store copy`")
	if err != nil {
		return err
	}
	return errors.Join(do(backend), backend.Close())
}
