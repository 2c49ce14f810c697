package broker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// DryRun reports whether the broker only says what it would do.
func (b *Broker) DryRun() bool { return b.options.DryRun }

// rehearsal stands between a dry run and the world: it lets readings through,
// and says once what else would be done. A nil one lets everything through.
type rehearsal struct {
	log *slog.Logger
	// said holds the actions already told of.
	said sync.Map
	// ordered is what the last plan would have launched.
	ordered string
}

func (r *rehearsal) orders(v *view) {
	if r == nil {
		return
	}
	var lines []string
	for _, o := range v.plan.Orders {
		lines = append(lines, fmt.Sprintf("would launch %d of %s for account %s", o.Hosts, v.Config.Templates[o.Template].Name(), o.Account))
	}
	if all := fmt.Sprint(lines); all != r.ordered && v.Observation != nil {
		r.ordered = all
		if len(lines) == 0 {
			r.log.Info("would launch nothing")
		}
		for _, line := range lines {
			r.log.Info(line)
		}
	}
}

func (r *rehearsal) say(verb, name, instanceID string) {
	if _, said := r.said.LoadOrStore(verb+" "+instanceID, true); !said {
		r.log.Info("would "+verb+" a host", "host", name, "instance", instanceID)
	}
}

func (r *rehearsal) provider(p providers.Provider) providers.Provider {
	if r == nil {
		return p
	}
	return dryProvider{p, r}
}

func (r *rehearsal) scheduler(s scheduler.Scheduler) scheduler.Scheduler {
	if r == nil {
		return s
	}
	return dryScheduler{s, r}
}

type dryProvider struct {
	providers.Provider
	*rehearsal
}

// Launch is reached by no plan of a dry run; it is here so that none ever can launch.
func (dryProvider) Launch(context.Context, providers.Launch) (providers.Launched, error) {
	return providers.Launched{}, &providers.Error{Class: providers.BadTemplate, Code: "DryRun", Message: "a dry run launches nothing"}
}

func (p dryProvider) Terminate(_ context.Context, instances []providers.Instance) []*providers.Error {
	for _, in := range instances {
		p.say("terminate", in.Name, in.ID)
	}
	return nil
}

type dryScheduler struct {
	scheduler.Scheduler
	*rehearsal
}

func (s dryScheduler) Act(_ context.Context, verb scheduler.Verb, hosts []scheduler.Target) error {
	for _, h := range hosts {
		s.say(string(verb), h.Name, h.InstanceID)
	}
	return nil
}
