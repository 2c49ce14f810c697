package plugin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// orphanOf gives the order of a host that LSF has neither been given nor named, or else nil.
func (s *session) orphanOf(h *fleet.Host) *order {
	if o := s.notes.order(orderID(h.Request)); o != nil && !o.knows(h.Instance.ID) && s.given[h.Instance.ID] == nil {
		return o
	}
	return nil
}

// endOrphans ends the hosts that have not reached LSF in time, as when a reply
// was lost. LSF keeps such a host closed, by its manual. Where its commands are
// at hand that is not taken on trust: the host must be shown closed and empty.
func (s *session) endOrphans(ctx context.Context) {
	var orphans []*fleet.Host
	for _, h := range s.view.Hosts {
		if h.State == fleet.Returning || h.State == fleet.Done || time.Since(h.BootingAt) < s.patience() {
			continue
		}
		if o := s.orphanOf(h.Host); o != nil && time.Since(o.At) >= s.patience() {
			orphans = append(orphans, h.Host)
		}
	}
	if orphans == nil {
		return
	}
	cluster, err := s.observe(ctx)
	if err != nil {
		s.report(faults.ClassScheduler, "OrphansKept", "%d hosts never reached LSF, and are kept until it can be asked whether they have jobs: %v", len(orphans), err)
		return
	}
	var empty []scriptproto.Host
	var open []scheduler.Target
	for _, h := range orphans {
		switch e := cluster.entry(h.Instance); {
		case e == nil || (e.Status != scheduler.OK && !e.Busy()):
			empty = append(empty, scriptproto.Host{ID: scriptproto.Text(h.Instance.ID)})
		case e.Status == scheduler.OK:
			open = append(open, scheduler.Target{Name: e.Name, Address: h.Instance.Address, InstanceID: h.Instance.ID, Provider: h.Provider, TemplateID: h.TemplateID, Account: h.Account})
		}
	}
	if open != nil {
		if err := cluster.Act(ctx, scheduler.Close, open); err != nil {
			s.report(faults.ClassScheduler, "OrphansKept", "%d hosts that LSF's daemon never got are open to jobs, and cannot be closed: %v", len(open), err)
		}
	}
	if empty != nil {
		s.report(providers.Timeout, "OrphansEnded", "%d hosts, %s among them, did not reach LSF within %s, and are ended", len(empty), empty[0].ID, s.patience())
		s.end(ctx, empty)
	}
}

// cluster is what LSF's own commands say. It has no hosts where there are no such commands.
type cluster struct {
	scheduler.Scheduler
	// hosts are by instance ID, by address and by short name.
	hosts map[string]*scheduler.Host
}

func (s *session) observe(ctx context.Context) (c cluster, err error) {
	if c.Scheduler, err = s.site.Scheduler(s.cfg.Config); err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Scheduler.Timeout)
	defer cancel()
	o, err := c.Observe(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("observing the cluster: %w", err)
	}
	c.hosts = map[string]*scheduler.Host{}
	for i := range o.Hosts {
		e := &o.Hosts[i]
		// Of two hosts that one could be, it is taken for the one with more to lose.
		for _, key := range []string{e.InstanceID, e.Address, shortName(e.Name)} {
			if other := c.hosts[key]; key != "" && (other == nil || risk(e) > risk(other)) {
				c.hosts[key] = e
			}
		}
	}
	return c, nil
}

func risk(e *scheduler.Host) int {
	switch {
	case e.Busy():
		return 2
	case e.Status == scheduler.OK:
		return 1
	}
	return 0
}

func shortName(name string) string {
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}

// entry takes a name or an address only from a host that has no instance ID.
func (c cluster) entry(in providers.Instance) *scheduler.Host {
	if e := c.hosts[in.ID]; e != nil {
		return e
	}
	for _, key := range []string{in.Address, shortName(in.Name)} {
		if e := c.hosts[key]; e != nil && (e.InstanceID == "" || in.ID == "") {
			return e
		}
	}
	return nil
}

// unreached gives the IDs of those instances that LSF's commands do not show alive.
func (s *session) unreached(ctx context.Context, instances []*providers.Instance) map[string]bool {
	ids := map[string]bool{}
	cluster, err := s.observe(ctx)
	for _, in := range instances {
		if e := cluster.entry(*in); err == nil && (e == nil || e.Status == scheduler.Unavailable) {
			ids[identity(*in)] = true
		}
	}
	if len(ids) < len(instances) {
		s.report(providers.Transient, "InstancesUnknown", "the cloud denies instances that LSF is not known to have lost; check that the credentials are for the right account")
	}
	return ids
}
