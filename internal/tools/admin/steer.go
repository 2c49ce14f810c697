package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// Steer has the daemon carry out an order, and prints what came of it.
func (c Console) Steer(ctx context.Context, s api.Steering) error {
	if c.Unasked {
		return errors.New("ebrokerd is not running, and only a dry run is; to give the order to that, add --dry-run")
	}
	steered, err := c.Daemon.Steer(ctx, s)
	if err != nil {
		return err
	}
	return show(c, steered, func(p *page, steered api.Steered) {
		if text := outcome(s, steered); text != "" {
			p.line("%s", text)
		}
		describePause(p, steered.Paused)
	})
}

func outcome(s api.Steering, done api.Steered) string {
	hosts := count(done.Count, "host")
	switch s.Verb {
	case api.Request:
		return fmt.Sprintf("Asked for %s of %s.", hosts, done.Template)
	case api.Return:
		if done.Count == 0 {
			return "There is no host to return."
		}
		if s.Force {
			return fmt.Sprintf("Returning %s; running jobs are requeued.", hosts)
		}
		return fmt.Sprintf("Returning %s; running jobs finish first.", hosts)
	case api.Keep:
		if s.For == 0 {
			return fmt.Sprintf("%s is no longer kept.", s.Hosts[0])
		}
		return join(" ", "Keeping", s.Hosts[0], stamped("until", done.KeptUntil)) + "."
	case api.Hold:
		return fmt.Sprintf("%s is held until you release it.", done.Template)
	case api.Release:
		if done.Count == 0 {
			return fmt.Sprintf("There is no hold on %s that can be lifted.", done.Template)
		}
		return fmt.Sprintf("Lifted %s on %s.", count(done.Count, "hold"), done.Template)
	case api.Resume:
		return "Launches and returns go on."
	case api.Adopt:
		return fmt.Sprintf("Adopted %s of owner %s.", count(done.Count, "instance"), s.Owner)
	case api.Poll:
		return "Asked for an observation, and a snapshot of every provider."
	default:
		return ""
	}
}

// Reload has the daemon read its configuration again, and prints what changed.
// It fails where the daemon refused the files.
func (c Console) Reload(ctx context.Context) error {
	reload, err := c.Daemon.Reload(ctx)
	if err != nil {
		return err
	}
	for _, problem := range reload.Problems {
		place := join(":", problem.File, when(problem.Line > 0, strconv.Itoa(problem.Line)))
		fmt.Fprintln(c.Stderr, table.Text(join(": ", place, string(problem.Severity), problem.Message)))
	}
	if err := show(c, reload, describeReload); err != nil {
		return err
	}
	if !reload.Applied {
		return errors.New("the configuration has errors, so the old one stays")
	}
	return nil
}

func describeReload(p *page, reload api.Reload) {
	switch {
	case !reload.Applied:
	case len(reload.Changes) == 0:
		p.line("Reloaded; nothing has changed.")
	default:
		p.line("Reloaded:")
		for _, change := range reload.Changes {
			p.line("  %s", change)
		}
	}
}
