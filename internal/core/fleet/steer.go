package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// Return drains hosts, named by name, address or instance ID. With force their
// jobs are requeued, and otherwise waited for. If one is unknown, none is touched.
func (f *Fleet) Return(names []string, force bool) (int, error) {
	hosts, err := f.findHosts(names)
	if err != nil {
		return 0, err
	}
	return f.askBack(hosts, force), nil
}

// ReturnAll drains every host or, with outdated, those whose template has
// changed or gone since their launch.
func (f *Fleet) ReturnAll(outdated, force bool) int {
	var hosts []*host
	for _, h := range f.hosts {
		if h.live() && (!outdated || f.outdated(h)) {
			hosts = append(hosts, h)
		}
	}
	if !outdated && len(f.control.Requests) > 0 {
		f.control.Requests, f.journal.control = nil, true
	}
	return f.askBack(hosts, force)
}

func (f *Fleet) askBack(hosts []*host, force bool) int {
	f.cluster.outdatedIn, f.cluster.soon = f.cluster.begun, true
	for _, h := range hosts {
		if f.id.Unscheduled && h.State == Draining {
			f.edit(h).Cause = Idle // whatever it was draining for, its scheduler is done with it
		}
		f.drain(h, AskedBack, "was asked back")
		if force {
			f.evict(h, f.now)
		}
	}
	return len(hosts)
}

// Keep spares a host from every timer until a time, and calls off a drain that
// one of them began.
func (f *Fleet) Keep(name string, until time.Time) error {
	hosts, err := f.findHosts([]string{name})
	if err != nil {
		return err
	}
	h := hosts[0]
	if h.State == Returning || h.Cause == Reclaimed || h.Requeued {
		return fmt.Errorf("it is too late to keep %s: it %s", h.label(), h.Reason)
	}
	f.edit(h).KeepUntil = until
	if h.State == Draining && f.now.Before(until) {
		f.reopen(h)
	}
	return nil
}

// Hold keeps launches from a template until it is released. It returns the
// template's full name.
func (f *Fleet) Hold(template string) (string, error) {
	v, err := f.findTemplate(template)
	if err != nil {
		return "", err
	}
	f.hold(Hold{Provider: v.Provider, TemplateID: v.ID, Class: ClassAdmin, Because: "by an administrator"})
	return v.Name(), nil
}

// Release lifts the holds that keep launches from a template, and forgets its
// failures. It returns the template's full name and how many were lifted. A
// hold on the link stays, as it also protects running jobs.
func (f *Fleet) Release(template string) (string, int, error) {
	v, err := f.findTemplate(template)
	if err != nil {
		return "", 0, err
	}
	f.clearStrikes(v.Provider, v.ID)
	return v.Name(), f.release(func(h *Hold) bool {
		covers := false
		for _, p := range v.Pools {
			covers = covers || h.Covers(v.Template, p)
		}
		return covers && h.Class != ClassLink
	}), nil
}

// Pause stops launches, returns or both, until Resume.
func (f *Fleet) Pause(launches, returns bool) {
	f.control.LaunchesPaused = f.control.LaunchesPaused || launches
	f.control.ReturnsPaused = f.control.ReturnsPaused || returns
	f.journal.control, f.stale = true, true
}

// Resume undoes Pause.
func (f *Fleet) Resume() {
	f.control.LaunchesPaused, f.control.ReturnsPaused = false, false
	f.journal.control, f.stale, f.cluster.soon = true, true, true
}

// Adopt takes over the strays of an owner, and returns how many there were.
func (f *Fleet) Adopt(owner string) (int, error) {
	n := f.adoptStrays(func(in providers.Instance) bool { return in.Ownership.Owner == owner })
	if n == 0 {
		return 0, fmt.Errorf("no stray instance has owner %q; `rc view` lists the strays", owner)
	}
	return n, nil
}

// Poll asks for an observation and a full snapshot of every provider now.
func (f *Fleet) Poll() {
	f.cluster.soon = true
	for _, c := range f.clouds {
		c.soon, c.retryAt, c.surveyAt = true, time.Time{}, time.Time{}
	}
}

// findTemplate takes "templateId", or "provider/templateId".
func (f *Fleet) findTemplate(name string) (*version, error) {
	var found []*version
	var names []string
	for _, v := range f.templates.ranked[:len(f.cfg.Templates)] {
		if v.ID == name || v.Name() == name {
			found, names = append(found, v), append(names, v.Name())
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no template %q; `rc view` lists them", name)
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%q could be %s; say which", name, strings.Join(names, " or "))
	}
}

func (f *Fleet) findHosts(names []string) (hosts []*host, err error) {
	for _, name := range names {
		var fits []*host
		if h := f.index.withID(name); h != nil && h.live() {
			fits = append(fits, h)
		}
		for _, h := range f.index.labelled(name) {
			if h.live() && !slices.Contains(fits, h) &&
				(f.sameName(h.Name, name) || f.sameName(h.Instance.Name, name) || h.Instance.Address == name) {
				fits = append(fits, h)
			}
		}
		switch {
		case len(fits) == 0:
			err = errors.Join(err, fmt.Errorf("%q is no borrowed host; `hosts -rconly` lists them", name))
		case len(fits) > 1:
			err = errors.Join(err, fmt.Errorf("%q could be instance %s or %s; name it by its ID", name, fits[0].Instance.ID, fits[1].Instance.ID))
		case !slices.Contains(hosts, fits[0]):
			hosts = append(hosts, fits[0])
		}
	}
	return hosts, err
}
