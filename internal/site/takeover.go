package site

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/plugin/takeover"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/internal/sys/table"
	"github.com/ebroker-project/ebroker/providers"
)

// TakenHost is an instance that `ebrokerd run` would take over.
type TakenHost struct {
	Provider       string `json:"provider"`
	InstanceID     string `json:"instanceId"`
	Name           string `json:"name"`
	TemplateID     string `json:"templateId"`
	Account        string `json:"account"`
	ProviderStatus string `json:"providerStatus"`
	// Jobs is nil where the scheduler cannot be read, or lists no host that could be it.
	Jobs *int `json:"jobs"`
}

// previewTakeover lists what the daemon would take over, and warns of what it would miss.
func (s *Site) previewTakeover(ctx context.Context, cfg *config.Config, c *Checked) {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	mover := takeover.New(cfg, ownerOf(cfg), true, slog.New(slog.DiscardHandler))
	view := sync.OnceValue(func() *fleet.View {
		_, o, _ := s.observe(ctx, cfg) // its failure is among the proofs
		return &fleet.View{Observation: o}
	})
	var taken []providers.Instance
	for _, p := range cfg.Providers {
		if p.Settings == nil {
			continue
		}
		provider, err := s.Provider(cfg.Cluster, p)
		if err != nil {
			continue // likewise
		}
		found, gaps, err := mover.Preview(ctx, p.Name, provider, view)
		for err != nil && providers.AsError(err).Class == providers.Throttle && pause(ctx, time.Second) {
			found, gaps, err = mover.Preview(ctx, p.Name, provider, view)
		}
		if err != nil {
			gaps = append(gaps, fmt.Sprintf("provider %s cannot say which hosts it would take over: %v", p.Name, err))
		}
		for _, gap := range gaps {
			c.problem(config.Place{File: "takeover"}, problem.Warning, gap)
		}
		taken = append(taken, found...)
	}
	c.TakeOver = []TakenHost{}
	if len(taken) == 0 {
		return
	}
	listed := NewListed(cfg.Naming, nil, taken)
	if o := view().Observation; o != nil {
		listed = NewListed(cfg.Naming, o.Hosts, taken)
		c.refuteTrespasses(o, listed, taken)
	}
	for _, in := range taken {
		tags := in.Ownership
		host := TakenHost{tags.Provider, in.ID, in.Name, tags.Template, tags.Account, cmp.Or(in.Status, string(in.State)), nil}
		if entries := listed.Of(&in); len(entries.Possible) > 0 {
			host.Jobs = new(entries.Jobs())
		}
		c.TakeOver = append(c.TakeOver, host)
	}
	slices.SortFunc(c.TakeOver, func(a, b TakenHost) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Name, b.Name), cmp.Compare(a.InstanceID, b.InstanceID))
	})
}

// refuteTrespasses adds what is wrong with hosts that only the connector's files show to be borrowed.
func (c *Checked) refuteTrespasses(o *scheduler.Observation, listed *Listed, taken []providers.Instance) {
	const subject = "fences"
	names := map[string]bool{}
	for i := range taken {
		for _, e := range listed.Of(&taken[i]).Possible {
			names[e.Name] = true
		}
	}
	var findings []providers.Finding
	for _, n := range o.WithBorrowed(func(h *scheduler.Host) bool { return names[h.Name] }).Notices[len(o.Notices):] {
		findings = append(findings, providers.Refutedf(subject, "%s", n.Message))
	}
	if findings != nil {
		c.Proofs = slices.DeleteFunc(c.Proofs, func(p Proof) bool { return p.Subject == subject && p.Verdict == providers.Proved })
		c.record(config.Place{File: "EBROKERD_SCHEDULER"}, Proof{}, findings)
	}
}

func takenTable(hosts []TakenHost) *table.Table {
	t := table.New("TO_TAKE_OVER", "INSTANCE_ID", "TEMPLATE", "ACCOUNT", "STATUS", "JOBS")
	for _, h := range hosts {
		jobs := "unlisted"
		if h.Jobs != nil {
			jobs = strconv.Itoa(*h.Jobs)
		}
		t.Add(h.Name, h.InstanceID, h.Provider+"/"+h.TemplateID, h.Account, h.ProviderStatus, jobs)
	}
	return t
}
