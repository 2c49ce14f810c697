package lsf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// These go into LSF's log, and bhosts -l shows the latest. Each is one word,
// which no wrapping or quoting can hide.
const (
	closeMark = "ebroker:draining"
	openMark  = "ebroker:reopened"
)

// perCommand is the most names on one command line.
const perCommand = 1000

// action is one call of Act.
type action struct {
	*cluster
	// failed holds the first failure of each instance.
	failed map[string]error
}

// listedHost is a borrowed host, with its entry in the cluster.
type listedHost struct {
	scheduler.Target
	entry scheduler.Host
}

// Act lists the hosts before it acts, because one unknown name makes a command fail
// for all. It lists them again afterwards, because an exit status does not say what
// was done.
func (c *cluster) Act(ctx context.Context, verb scheduler.Verb, targets []scheduler.Target) error {
	if len(targets) == 0 {
		return nil
	}
	hosts, err := c.hosts(ctx)
	if err != nil {
		return err
	}
	a := &action{cluster: c, failed: map[string]error{}}
	listed, unlisted := a.identify(verb, targets, hosts)
	switch verb {
	case scheduler.Admit:
		err = a.admit(ctx, listed, unlisted)
	case scheduler.Close:
		err = a.close(ctx, listed)
	case scheduler.Open:
		err = a.open(ctx, listed)
	case scheduler.Requeue:
		err = a.requeue(ctx, listed)
	case scheduler.Remove:
		err = a.remove(ctx, listed, unlisted)
	default:
		err = fmt.Errorf("unknown action %q", verb)
	}
	if err != nil || len(a.failed) == 0 {
		return err
	}
	partial := &scheduler.PartialError{}
	for _, t := range targets {
		if err := a.failed[t.InstanceID]; err != nil {
			partial.InstanceIDs = append(partial.InstanceIDs, t.InstanceID)
			partial.Err = cmp.Or(partial.Err, err)
		}
	}
	return partial
}

func (a *action) fail(t scheduler.Target, err error) {
	if a.failed[t.InstanceID] == nil {
		a.failed[t.InstanceID] = fmt.Errorf("host %.100q: %w", t.Name, err)
	}
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)

// isHostName reports whether LSF's commands take a name for that of one host.
func isHostName(name string) bool {
	return plainName.MatchString(name) && !slices.Contains([]string{"all", "others", "myhostname", "lost_and_found"}, key(name))
}

// identify finds each target's entry in LSF.
func (a *action) identify(verb scheduler.Verb, targets []scheduler.Target, hosts []scheduler.Host) (listed []listedHost, unlisted []scheduler.Target) {
	var directory scheduler.Directory
	for i := range hosts {
		directory.Add(i, hosts[i].Name, "", hosts[i].InstanceID)
	}
	for _, t := range targets {
		var e *scheduler.Host
		if i, found := directory.Find(t); found {
			e = &hosts[i]
		}
		switch {
		case !isHostName(t.Name) || (e != nil && !isHostName(e.Name)):
			if e != nil || verb == scheduler.Admit {
				a.fail(t, errors.New("LSF's commands would not take this for the name of one host"))
			}
		case e == nil && verb != scheduler.Admit && directory.Replaced(t):
		case e == nil:
			unlisted = append(unlisted, t)
		case verb != scheduler.Admit || e.InstanceID == "" || sameInstance(e.InstanceID, t.InstanceID):
			listed = append(listed, listedHost{t, *e})
		case e.Status == scheduler.Unavailable:
			listed = append(listed, listedHost{t, *e}) // the entry of an earlier host of this name
		case e.Status == scheduler.Closed:
			a.fail(t, fmt.Errorf("LSF still has instance %s under this name", e.InstanceID))
		}
	}
	return listed, unlisted
}

// sameInstance accepts any resource path. A host may report its path in place of its
// ID, and the broker has already matched the two.
func sameInstance(reported, id string) bool {
	return strings.EqualFold(reported, id) || strings.Contains(reported, "/")
}

func closedByBadmin(h scheduler.Host) bool { return strings.EqualFold(h.Detail, "closed_Adm") }

func (s listedHost) closed() bool      { return closedByBadmin(s.entry) }
func (s listedHost) unavailable() bool { return s.entry.Status == scheduler.Unavailable }

// close skips the hosts that are already closed, so that an administrator's comment
// is kept.
func (a *action) close(ctx context.Context, hosts []listedHost) error {
	for _, s := range hosts {
		a.closedFor.Store(key(s.entry.Name), s.InstanceID)
	}
	return a.control(ctx, "hclose", closeMark, slices.DeleteFunc(hosts, listedHost.closed), true)
}

func (a *action) open(ctx context.Context, hosts []listedHost) error {
	a.forgetClosures(hosts)
	ours, err := a.marked(ctx, hosts)
	if err != nil {
		return err
	}
	return a.control(ctx, "hopen", openMark, ours, false)
}

func (a *action) forgetClosures(hosts []listedHost) {
	for _, s := range hosts {
		a.closedFor.Delete(key(s.entry.Name))
	}
}

func namesOf(hosts []listedHost) []string {
	names := make([]string, len(hosts))
	for i, s := range hosts {
		names[i] = s.entry.Name
	}
	return names
}

// marked gives the hosts that we closed, going by the comment in bhosts -l.
func (a *action) marked(ctx context.Context, hosts []listedHost) ([]listedHost, error) {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(s listedHost) bool { return !s.closed() && !s.unavailable() })
	comments, err := a.comments(ctx, namesOf(hosts))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(hosts, func(s listedHost) bool { return !comments[key(s.entry.Name)].ours }), nil
}
