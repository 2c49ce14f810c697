package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
)

// connect opens the provider. A configuration that has errors, or in which the
// live hosts could not be found, must not keep them from being returned: the
// stored settings then stand in for it.
func (s *session) connect(records fleet.Records, problems config.Problems) (fleet.Provider, error) {
	p := s.cfg.Providers[0]
	record, err := broker.Record(p)
	if err != nil {
		return record, err
	}
	var all []string
	for _, problem := range problems {
		all = append(all, problem.String())
		if problem.IsError() {
			s.faults = append(s.faults, problem.String())
		}
	}
	i := slices.IndexFunc(records.Providers, func(stored fleet.Provider) bool { return stored.Name == p.Name })
	cluster := clusterInUse(records)
	if i >= 0 && cluster != "" && s.faults == nil {
		if was := records.Providers[i]; was.Type != record.Type || was.Scope != record.Scope || cluster != s.cfg.Cluster {
			s.faults = []string{fmt.Sprintf("provider %s has hosts of cluster %s in %s %s, and is now configured for cluster %s in %s %s, where they cannot be found; "+
				"set that back until they are returned", p.Name, cluster, was.Type, was.Scope, s.cfg.Cluster, record.Type, record.Scope)}
		}
	}
	for _, problem := range all {
		if !slices.Contains(s.notes.Problems, problem) {
			s.log.Warn(problem)
		}
	}
	s.notes.Problems = all

	if s.faults == nil && s.cfg.Spoiled != nil {
		s.report(faults.ClassConfig, "TemplateRefused", "a template is left out until this is mended: %s", s.cfg.Spoiled[0])
	}
	if s.faults != nil {
		s.report(faults.ClassConfig, "ConfigurationRefused", "no host is launched until this is mended: %s", s.faults[0])
		s.cfg.Templates = nil
		if cluster != "" {
			s.cfg.Cluster = cluster
		}
		if i >= 0 {
			record = records.Providers[i]
			if p.Settings, err = s.site.Settings(record.Type); err == nil {
				p.Type, p.Proxy, err = record.Type, cmp.Or(p.Proxy, record.Proxy), json.Unmarshal(record.Settings, p.Settings)
			}
		}
		if err != nil || p.Settings == nil {
			return record, errors.Join(s.refusal(), err)
		}
	}
	s.provider, err = s.site.Provider(s.cfg.Cluster, p)
	return record, err
}

func (s *session) refusal() error { return errors.New(strings.Join(s.faults, "; ")) }

// clusterInUse is the name with which the live hosts are tagged, or "" if there are none.
func clusterInUse(r fleet.Records) string {
	for _, h := range r.Hosts {
		if h.State != fleet.Done {
			return h.Instance.Ownership.Cluster
		}
	}
	for _, l := range r.Launches {
		if l.Phase != fleet.Settled {
			return l.Cluster
		}
	}
	return ""
}
