package lsf

import (
	"bufio"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
)

// loadedQueue is what bqueues -l shows of where a queue's jobs run.
type loadedQueue struct{ hosts, resReq string }

// readLoadedQueues gives the queues by name. A value may go on over indented lines.
func readLoadedQueues(r *bufio.Reader) (map[string]*loadedQueue, error) {
	queues := map[string]*loadedQueue{}
	var q *loadedQueue
	var open *string
	return queues, eachLine(r, func(line string) error {
		label, rest, _ := strings.Cut(line, ":")
		rest = strings.TrimSpace(rest)
		switch {
		case label == "QUEUE":
			q, open = &loadedQueue{}, nil
			queues[rest] = q
		case q == nil && strings.Trim(line, "- ") != "":
			return unexpectedError{line}
		case label == "HOSTS":
			q.hosts, open = rest, &q.hosts
		case label == "RES_REQ":
			q.resReq, open = rest, &q.resReq
		case open != nil && strings.HasPrefix(line, " ") && strings.TrimSpace(line) != "":
			*open += " " + strings.TrimSpace(line)
		default:
			open = nil
		}
		return nil
	})
}

// ask takes only a share of the observation's time, and gives a command that has hung a rest.
func (c *cluster) ask(ctx context.Context, retryAt *time.Time, read func(*bufio.Reader) error, command string) (answered bool) {
	if time.Now().Before(*retryAt) {
		return false
	}
	ctx, cancel := c.shareOfTime(ctx)
	defer cancel()
	err := c.list(ctx, nil, read, command, "-l")
	if err != nil && ctx.Err() != nil {
		*retryAt = time.Now().Add(slowCommandRest)
	}
	return err == nil
}

// learnNames tells the survey of LSF's hosts, and of its resources where the files leave a doubt.
func (c *cluster) learnNames(ctx context.Context, w *fenceWatch, queues []fence.Queue, hosts []scheduler.Host) {
	names := make([]string, len(hosts))
	for i := range hosts {
		names[i] = hosts[i].Name
	}
	w.survey.SeeHosts(names)
	var resources []string
	if !slices.ContainsFunc(queues, w.survey.DoubtsResources) || c.ask(ctx, &w.lsinfoAt, into(&resources, readResourceNames), "lsinfo") {
		w.survey.SeeResources(resources)
	}
}

// readResourceNames reads lsinfo -l.
func readResourceNames(r *bufio.Reader) (names []string, err error) {
	err = eachLine(r, func(line string) error {
		if name, found := strings.CutPrefix(line, "RESOURCE_NAME:"); found {
			names = append(names, strings.TrimSpace(name))
		}
		return nil
	})
	return names, err
}

// placements gives every queue as mbatchd has loaded it, or else as the files have it.
// If bqueues -l fails, its last answer stands. ok is false if nothing says which queues there are.
func (c *cluster) placements(ctx context.Context, w *fenceWatch) (queues []fence.Queue, ok bool) {
	var loaded map[string]*loadedQueue
	if c.ask(ctx, &w.retryAt, into(&loaded, readLoadedQueues), "bqueues") {
		w.loaded = loaded
	}
	byName := map[string]fence.Queue{}
	for i, q := range c.cfg.LSF.Queues {
		byName[q.Name] = fence.InFiles(&c.cfg.LSF.Queues[i])
	}
	if w.loaded == nil && len(byName) == 0 && c.cfg.OtherQueues == nil {
		listed, err := c.queues(ctx)
		if err != nil {
			return nil, false
		}
		for name := range listed {
			byName[name] = fence.Queue{Name: name}
		}
	}
	for name, q := range w.loaded {
		if _, inFiles := byName[name]; q.hosts != "" || !inFiles {
			byName[name] = fence.Queue{Name: name, Hosts: c.loadedHosts(q.hosts, byName[name].Hosts), ResReq: q.resReq, Loaded: true}
		}
	}
	delete(byName, "lost_and_found")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		queues = append(queues, byName[name])
	}
	return queues, true
}

// loadedHosts reads HOSTS as bqueues prints it. LSF may print a list with a "~" or a
// "*" as the hosts that it has today, and the files' list then says what is to come.
func (c *cluster) loadedHosts(text string, inFiles lsfmodel.List) lsfmodel.List {
	list := lsfmodel.ParseList(text) // "all hosts used by the batch system" has "all" too
	isRule := func(e lsfmodel.Entry) bool {
		return e.Not || strings.Contains(e.Name, "*") || e.Name == lsfmodel.All || e.Name == lsfmodel.Others
	}
	expands := func(e lsfmodel.Entry) bool { return e.Not || strings.Contains(e.Name, "*") }
	if slices.ContainsFunc(inFiles, expands) && !slices.ContainsFunc(list, isRule) && text != lsfmodel.None {
		return inFiles
	}
	for i, e := range list {
		if e.UnixGroup && c.cfg.LSF.HostGroup(e.Name) == nil { // the slash marks a group, whose members we do not know
			list[i].Name = lsfmodel.External
		}
	}
	return list
}
