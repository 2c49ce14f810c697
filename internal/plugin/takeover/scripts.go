package takeover

import (
	"context"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// inScripts is how far a move has got with a third party's scripts.
type inScripts struct {
	// tokens are those of IBM's requests. It is nil until they have been handed over.
	tokens map[string]bool
	// pretended are the instances that a dry run adds to each snapshot, by ID.
	pretended map[string]providers.Instance
}

// listScripts hands IBM's requests to the provider before any of its scripts is run.
func (mv *move) listScripts(ctx context.Context, p providers.Successor, list Lister, q providers.Query) (providers.Snapshot, error) {
	if len(mv.folder().requests[mv.name]) == 0 {
		return list(ctx, q)
	}
	if mv.tokens == nil {
		if err := mv.handOver(ctx, p); err != nil {
			return providers.Snapshot{}, err
		}
	}
	if len(mv.pretended) > 0 {
		// The provider would write down those that it is asked about.
		q.Expected = slices.DeleteFunc(slices.Clone(q.Expected), func(in *providers.Instance) bool { return mv.pretended[in.ID].ID != "" })
	}
	s, err := list(ctx, q)
	for _, in := range mv.pretended {
		s.Instances = append(s.Instances, in)
	}
	for i := range s.Instances {
		if tags := &s.Instances[i].Ownership; mv.tokens[tags.Launch] {
			tags.Owner = fleet.TakenOver
		}
	}
	return s, err
}

func (mv *move) handOver(ctx context.Context, p providers.Successor) error {
	tokens := map[string]bool{}
	var requests []providers.Inherited
	for _, r := range mv.folder().requests[mv.name] {
		tokens[token(r.ID)] = true
		requests = append(requests, r.inherited(mv.ownership(mv.owner)))
	}
	if !mv.dryRun {
		if err := p.Inherit(ctx, requests); err != nil {
			return err
		}
		mv.tokens = tokens
		return nil
	}
	mv.tokens, mv.pretended = tokens, map[string]providers.Instance{}
	for _, r := range p.NotInherited(requests) {
		for _, in := range r.Instances {
			mv.pretended[in.ID] = in
		}
	}
	return nil
}

// inherited takes a machine that was being returned to run, since only the scripts can say that it has gone.
func (r *filed) inherited(owner providers.Ownership) providers.Inherited {
	whole := Machine{Machine: scriptproto.Machine{Request: r.ID, Template: r.Template, Account: r.Account, LaunchTime: r.Time / 1000}}
	launch := whole.Instance(owner)
	out := providers.Inherited{ID: string(r.ID), Ownership: launch.Ownership, At: launch.LaunchedAt, UnderWay: r.filling(), File: r.file, Text: r.text}
	for _, m := range r.Machines {
		if m.ID == "" || saysEnded(m.Status) {
			continue
		}
		in := m.Instance(owner)
		in.ID, in.Ref, in.State, in.Status = string(m.ID), "", providers.Running, m.Status
		in.PublicName, in.PublicAddress = m.PublicName, m.PublicAddress
		if m.Result == scriptproto.Executing && m.Return == "" {
			in.State, out.UnderWay = providers.Starting, true
		}
		out.Instances = append(out.Instances, in)
	}
	if out.At.IsZero() {
		out.At = time.Now()
	}
	return out
}
