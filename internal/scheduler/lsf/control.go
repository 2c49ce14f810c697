package lsf

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// maxControlRuns keeps a badmin that refuses every host from being run once for each.
const maxControlRuns = 10

// controlFailure is what badmin says of a host that it has failed for.
var controlFailure = regexp.MustCompile(`<([^<> ]+)> \.+ Host control failed`)

// control runs badmin until each host is closed or open, as asked, or has failed.
// badmin may give up at a host that it fails for, and does nothing if one has gone.
// So it is run again without those.
func (a *action) control(ctx context.Context, operation, comment string, hosts []listedHost, closed bool) error {
	for run := 1; len(hosts) > 0; run++ { // with no name, badmin would act on this host
		refused, failure := a.badmin(ctx, operation, comment, hosts)
		listed, err := a.readAgain(ctx, hosts)
		if err != nil {
			return cmp.Or(failure, err)
		}
		undone, err := a.undone(ctx, listed, closed, failure != nil)
		if err != nil {
			return cmp.Or(failure, err)
		}
		culpritKnown := len(listed) < len(hosts) || slices.ContainsFunc(listed, func(s listedHost) bool { return refused[key(s.entry.Name)] })
		again := failure != nil && culpritKnown && run < maxControlRuns
		hosts = nil
		for _, s := range undone {
			if again && !refused[key(s.entry.Name)] {
				hosts = append(hosts, s)
			} else {
				a.fail(s.Target, cmp.Or(failure, fmt.Errorf("it is %s after badmin %s", s.entry.Detail, operation)))
			}
		}
	}
	return nil
}

// badmin gives the keys of the hosts that it says it failed for.
func (a *action) badmin(ctx context.Context, operation, comment string, hosts []listedHost) (refused map[string]bool, failure error) {
	refused = map[string]bool{}
	for chunk := range slices.Chunk(namesOf(hosts), perCommand) {
		err := a.command("badmin", append([]string{operation, "-C", comment}, chunk...)...).Run(ctx)
		if err == nil {
			continue
		}
		failure = cmp.Or(failure, err)
		for _, m := range controlFailure.FindAllStringSubmatch(err.Error(), -1) {
			refused[key(m[1])] = true
		}
	}
	return refused, failure
}

// readAgain gives the hosts as they are now, without those that have gone.
func (a *action) readAgain(ctx context.Context, hosts []listedHost) (listed []listedHost, err error) {
	now, err := a.batchHosts(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]scheduler.Host{}
	for _, h := range now {
		byName[h.Name] = h
	}
	for _, s := range hosts {
		if entry, found := byName[s.entry.Name]; found {
			listed = append(listed, listedHost{s.Target, entry})
		}
	}
	return listed, nil
}

// undone gives the hosts that are not closed or open, as asked. bhosts shows
// "unavail" either way, so after a failure such a host is judged by its comment.
func (a *action) undone(ctx context.Context, hosts []listedHost, closed, failed bool) (undone []listedHost, err error) {
	var hidden []listedHost
	for _, s := range hosts {
		switch {
		case s.unavailable() && failed:
			hidden = append(hidden, s)
		case !s.unavailable() && s.closed() != closed:
			undone = append(undone, s)
		}
	}
	comments, err := a.comments(ctx, namesOf(hidden))
	if err != nil {
		return nil, err
	}
	return append(undone, slices.DeleteFunc(hidden, func(s listedHost) bool { return comments[key(s.entry.Name)].ours == closed })...), nil
}
