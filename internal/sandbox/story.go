package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/templates"
)

// scene is something that is done to the world. What the daemon makes of it is
// not scripted.
type scene struct {
	at   time.Duration
	text string
	play func() error
}

// story has more work come than the best template can take, and then some for
// each provider that the first did not need.
func (w *world) story(cfg *config.Config) ([]scene, error) {
	usable := slices.DeleteFunc(slices.Clone(cfg.Templates), func(t *templates.Template) bool { return t.Unusable != "" || t.MaxNumber == 0 })
	if len(usable) == 0 {
		return nil, errors.New("the site has no usable template with a maxNumber above 0")
	}
	best, next := usable[0], 100
	job := func(t *templates.Template, hosts int, selection string) queue.Job {
		next++
		j := scheduler.Job{ID: strconv.Itoa(next), Queue: "normal", Slots: 1, GPUs: min(t.Shape.GPUs, 1), Select: selection}
		j.Count = min(hosts, t.MaxNumber) * t.Shape.Slots
		if j.GPUs > 0 {
			j.Count = min(hosts, t.MaxNumber) * min(t.Shape.GPUs, t.Shape.Slots)
		}
		return queue.Job{Job: j, RunTime: runTime}
	}
	submit := func(at time.Duration, j queue.Job) scene {
		text := fmt.Sprintf("array %s is submitted: %d jobs", j.ID, j.Count)
		if j.Select != "" {
			text += ", select[" + j.Select + "]"
		}
		return scene{at, text, func() error { return w.queue.Submit(j) }}
	}

	scarce, inStock := w.cloud(best.Provider), min(2, best.MaxNumber-1)
	scope := templates.Pool{Type: best.Pools[0].Type, Market: best.Pools[0].Market}
	if slices.ContainsFunc(best.Pools, func(p templates.Pool) bool { return !scope.Covers(p) }) {
		scope.Type = ""
	}
	scenes := []scene{
		{0, fmt.Sprintf("%s has only %d more of %s", best.Provider, inStock, scope), func() error {
			scarce.SetCapacity(scope, inStock)
			return nil
		}},
		submit(time.Second, job(best, 6, asking(best, true))),
	}
	served := []string{best.Provider}
	for _, t := range usable {
		if !slices.Contains(served, t.Provider) {
			served = append(served, t.Provider)
			scenes = append(scenes, submit(8*time.Second, job(t, 2, asking(t, false))))
		}
	}
	return append(scenes, scene{12 * time.Second, fmt.Sprintf("%s has %s again", best.Provider, scope), func() error {
		scarce.Restock(scope)
		return nil
	}}), nil
}

// asking is a select[] for a template's Boolean attributes, or only for those
// without which no job gets it.
func asking(t *templates.Template, least bool) string {
	var names []string
	for _, a := range t.Attributes {
		if a.Kind == templates.Boolean && a.Number != 0 && (a.Exclusive || !least) {
			names = append(names, a.Name)
		}
	}
	return strings.Join(names, " && ")
}

// boot is how long a machine takes to join. The first to run never does.
func (w *world) boot(c *cloud, m sim.Machine) time.Duration {
	if w.started.Add(1) > 1 {
		return bootTime
	}
	c.SetConsole(m.ID, "cloud-init: running the boot script\nmount.nfs: Connection timed out\ncloud-init: the boot script failed\n")
	return queue.Never
}
