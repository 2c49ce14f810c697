package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// Steer carries out an administrator's order, and returns once that is stored.
func (b *Broker) Steer(ctx context.Context, s api.Steering) (api.Steered, error) {
	if s.Verb == api.Backup {
		return b.backUp(ctx)
	}
	var done api.Steered
	var refusal error
	if err := b.ask(ctx, func(f *fleet.Fleet) { done, refusal = steer(f, s) }); err != nil {
		return api.Steered{}, err
	}
	done.Paused = b.view.Load().paused()
	return done, refusal
}

func steer(f *fleet.Fleet, s api.Steering) (done api.Steered, err error) {
	switch s.Verb {
	case api.Request:
		var r fleet.Request
		r, err = f.Request(s.Template, cmp.Or(s.Account, config.DefaultAccount), s.Count)
		done.Template, done.Count = r.Provider+"/"+r.TemplateID, r.Count
	case api.Return:
		if s.All || s.Outdated {
			done.Count = f.ReturnAll(s.Outdated, s.Force)
		} else {
			done.Count, err = f.Return(s.Hosts, s.Force)
		}
	case api.Keep:
		until := time.Now().Add(s.For)
		err = f.Keep(s.Hosts[0], until)
		if s.For > 0 {
			done.KeptUntil = &until
		}
	case api.Hold:
		done.Template, err = f.Hold(s.Template)
	case api.Release:
		done.Template, done.Count, err = f.Release(s.Template)
	case api.Pause:
		f.Pause(s.Pause.Launches, s.Pause.Returns)
	case api.Resume:
		f.Resume()
	case api.Adopt:
		done.Count, err = f.Adopt(s.Owner)
	case api.Poll:
		f.Poll()
	default:
		err = fmt.Errorf("there is no order %q", s.Verb)
	}
	return done, err
}
