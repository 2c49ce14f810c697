package lsf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

// joinsByHand reports whether hosts must be added and removed by command, as in
// OpenLava and volclava. IBM's dynamic hosts join, and expire, by themselves.
func (c *cluster) joinsByHand() bool {
	_, err := exec.LookPath("lsaddhost")
	return err == nil && c.lacks(jsonOutput)
}

// admit adds the hosts where LSF needs that, and reopens any whose name an earlier
// host left closed. LSF may refuse to open a host until it answers, so admit fails
// until then.
func (a *action) admit(ctx context.Context, listed []listedHost, unlisted []scheduler.Target) error {
	stale, err := a.marked(ctx, slices.DeleteFunc(slices.Clone(listed), a.closedAsItself))
	if err != nil {
		return err
	}
	if a.joinsByHand() {
		machines, err := a.machines(ctx)
		if err != nil {
			return err
		}
		stale = slices.DeleteFunc(stale, func(s listedHost) bool { return a.removeOldEntry(ctx, s, machines) })
		a.add(ctx, withUnlisted(listed, unlisted), machines)
	}
	return a.control(ctx, "hopen", openMark, stale, false)
}

// closedAsItself reports whether any closure of ours was meant for this instance,
// and not for an earlier one of its name.
func (a *action) closedAsItself(s listedHost) bool {
	id, _ := a.closedFor.Load(key(s.entry.Name))
	return id == s.InstanceID || (s.entry.Busy() && !s.unavailable())
}

// removeOldEntry removes the entry of an earlier host of the same name, if it has no
// instance ID. If it were reopened before LSF had seen that host go, it would be
// mistaken for the new host. The result says whether the admission must wait.
func (a *action) removeOldEntry(ctx context.Context, s listedHost, machines map[string]machine) bool {
	if s.entry.InstanceID != "" || s.entry.Busy() {
		return false
	}
	var err error
	if _, known := machines[key(s.entry.Name)]; known {
		err = a.command("lsrmhost", s.entry.Name).Run(ctx)
		if errorContains(err, listedInFile) {
			return false
		}
	}
	a.fail(s.Target, cmp.Or(err, errors.New("an earlier host of this name is still being removed")))
	return true
}

// listedInFile is how LIM refuses to remove a host that its files list.
const listedInFile = "Bad arguments"

// withUnlisted gives all the hosts, under the names that LSF has for them. LIM
// must be asked about each, since bhosts follows it only after some seconds.
func withUnlisted(listed []listedHost, unlisted []scheduler.Target) []scheduler.Target {
	for _, s := range listed {
		s.Name = s.entry.Name
		unlisted = append(unlisted, s.Target)
	}
	return unlisted
}

func (a *action) add(ctx context.Context, hosts []scheduler.Target, machines map[string]machine) {
	usual := usualMachine(machines)
	for _, t := range hosts {
		if _, known := machines[key(t.Name)]; known || a.failed[t.InstanceID] != nil {
			continue
		}
		switch err := a.command("lsaddhost", append(describe(t.Template, usual), t.Name)...).Run(ctx); {
		case err == nil || errorContains(err, "already known"):
		case errorContains(err, "Bad arguments"):
			a.fail(t, fmt.Errorf("%w; lsf.shared must declare the template's type, model and Boolean attributes", err))
		case errorContains(err, "invalid hostname"):
			a.fail(t, fmt.Errorf("%w; its name must resolve here, by DNS or through EBROKERD_HOSTS_FILE", err))
		default:
			a.fail(t, err)
		}
	}
}

func errorContains(err error, words string) bool {
	return err != nil && strings.Contains(err.Error(), words)
}

// usualMachine is the first of the cluster's hosts that has a type.
func usualMachine(machines map[string]machine) machine {
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		if !strings.HasPrefix(machines[name].hostType, "UNKNOWN") {
			return machines[name]
		}
	}
	return machine{}
}

// describe gives lsaddhost's options for a host of a template.
func describe(t *templates.Template, usual machine) (args []string) {
	if t == nil {
		t = new(templates.Template)
	}
	option := func(flag, text string) {
		if text != "" {
			args = append(args, flag, text)
		}
	}
	hostType, _ := t.Attribute("type")
	model, _ := t.Attribute("model")
	option("-t", cmp.Or(hostType.Text, usual.hostType))
	option("-m", cmp.Or(model.Text, usual.model))
	var flags []string
	for _, a := range t.Attributes {
		if a.Kind == templates.Boolean && a.Number != 0 {
			flags = append(flags, a.Name)
		}
	}
	option("-R", strings.Join(flags, " "))
	return args
}

// remove first requeues any job that is still on a host and allows it, since removing
// the host would end the job.
func (a *action) remove(ctx context.Context, listed []listedHost, unlisted []scheduler.Target) error {
	var gone []listedHost
	for _, s := range listed {
		if s.entry.Status == scheduler.OK || (s.entry.Busy() && !s.unavailable()) {
			a.fail(s.Target, fmt.Errorf("LSF has not yet seen it go, and shows it as %s", s.entry.Detail))
		} else {
			gone = append(gone, s)
		}
	}
	a.forgetClosures(gone)
	if err := a.requeue(ctx, gone); err != nil || !a.joinsByHand() {
		return err
	}
	machines, err := a.machines(ctx)
	if err != nil {
		return err
	}
	for _, t := range withUnlisted(gone, unlisted) {
		if _, known := machines[key(t.Name)]; !known || a.failed[t.InstanceID] != nil {
			continue
		}
		if err := a.command("lsrmhost", t.Name).Run(ctx); err != nil && !errorContains(err, listedInFile) {
			a.fail(t, err)
		}
	}
	return nil
}
