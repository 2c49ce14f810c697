package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/providers"
)

// Reload reads the configuration again, and takes it whole or not at all.
func (b *Broker) Reload(ctx context.Context) (api.Reload, error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	v, err := b.current(ctx)
	if err != nil {
		return api.Reload{}, err
	}
	cfg, problems := b.options.Site.Load()
	refuse := func(err error) {
		problems = append(problems, problem.Problem{Severity: problem.Error, File: v.Config.Dir, Message: err.Error()})
	}
	var next *setup
	if !problems.HasErrors() {
		if next, err = b.reopen(v.Config, cfg); err != nil {
			refuse(err)
		}
	}
	err = b.ask(ctx, func(f *fleet.Fleet) {
		if next != nil {
			if err := b.adopt(next, f); err != nil {
				refuse(err)
			}
		}
		if i := slices.IndexFunc(problems, problem.Problem.IsError); i >= 0 {
			f.Report(&providers.Error{
				Class: fleet.ClassConfig, Code: "ReloadRefused",
				Message: "the configuration was not reloaded, and the old one stays: " + problems[i].String(),
			})
		}
	})
	if err != nil {
		return api.Reload{}, err
	}

	reply := api.Reload{Applied: !problems.HasErrors(), Problems: problems}
	for _, p := range problems {
		b.log.Warn(p.String())
	}
	if reply.Applied {
		reply.Changes = config.Diff(v.Config, cfg)
		b.log.Info("the configuration was reloaded", "changes", len(reply.Changes))
		for _, change := range reply.Changes {
			b.log.Info(change)
		}
	}
	return reply, nil
}

func (b *Broker) reopen(old, cfg *config.Config) (*setup, error) {
	err := cfg.Runnable()
	if cfg.Cluster != old.Cluster {
		err = errors.Join(err, fmt.Errorf("the cluster's name cannot change from %s to %s without a restart", old.Cluster, cfg.Cluster))
	}
	if cfg.Scheduler.Kind != old.Scheduler.Kind {
		err = errors.Join(err, fmt.Errorf("EBROKERD_SCHEDULER cannot change from %s to %s without a restart", old.Scheduler.Kind, cfg.Scheduler.Kind))
	}
	if err != nil {
		return nil, err
	}
	return b.open(cfg)
}

// adopt makes a setup the broker's, with the old one's providers that it
// lacks and that have hosts. It runs in the loop.
func (b *Broker) adopt(next *setup, f *fleet.Fleet) error {
	inUse := f.InUse()
	if err := next.sees(inUse); err != nil {
		return err
	}
	for _, p := range inUse {
		_, configured := next.clouds[p.Name]
		if old, ok := b.setup.clouds[p.Name]; ok && !configured {
			next.clouds[p.Name] = old
		}
	}
	b.setup = next
	b.configure(f)
	return nil
}
