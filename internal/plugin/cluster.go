package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/providers"
)

// cluster is what LSF's own commands say at one moment.
type cluster struct {
	scheduler.Scheduler
	*site.Listed
	// silence is why they say nothing. No instance then has an entry.
	silence error
}

// errNoHosts is silence too: a cluster has at least its management host.
var errNoHosts = errors.New("LSF lists no host at all")

// observe reads the cluster. others are instances that it may list beside our hosts.
func (s *session) observe(ctx context.Context, others ...providers.Instance) cluster {
	var c cluster
	var hosts []scheduler.Host
	c.Scheduler, c.silence = s.site.Scheduler(s.cfg.Config)
	if c.silence == nil {
		hosts, c.silence = s.listHosts(ctx, c.Scheduler)
	}
	instances := append([]providers.Instance{}, others...)
	for _, h := range s.core.View().Hosts {
		if h.State != fleet.Done {
			instances = append(instances, h.Instance)
		}
	}
	c.Listed = site.NewListed(s.cfg.Naming, hosts, instances)
	return c
}

func (s *session) listHosts(ctx context.Context, lsf scheduler.Scheduler) ([]scheduler.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Scheduler.Timeout)
	defer cancel()
	o, err := lsf.Observe(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("observing the cluster: %w", err)
	case len(o.Hosts) == 0:
		return nil, errNoHosts
	}
	return o.Hosts, nil
}

// listsAny reports whether LSF lists one of our live hosts.
func (c cluster) listsAny(hosts []fleet.Seen) bool {
	for _, h := range hosts {
		if h.State != fleet.Done && c.Of(&h.Instance).Own != nil {
			return true
		}
	}
	return false
}
