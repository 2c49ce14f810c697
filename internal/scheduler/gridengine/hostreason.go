package gridengine

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// explainedStates are those of a queue instance that qstat -explain has words for.
const explainedStates = "EcaA"

var explainQueues = scheduler.Refinement{Command: "qstat -explain", Loss: "queues that are in error or alarm are not explained"}

// stateNames are for the states that can be a host's reason, the gravest first.
var stateNames = []struct{ letter, name string }{
	{"E", "in error"},
	{"c", "ambiguously configured"},
	{"d", "disabled"},
	{"s", "suspended"},
	{"o", "orphaned"},
	{"A", "in suspend alarm"},
	{"a", "in alarm"},
}

func (h *host) needsExplaining() bool {
	return h.marked() && h.reachable() && slices.ContainsFunc(h.instances, func(in instance) bool { return in.is(explainedStates) })
}

// readExplanations gives what qstat says of the queue instances that are in error or
// alarm, by "queue@host". It asks only if a borrowed host has one.
func (c *cluster) readExplanations(ctx context.Context, o *scheduler.Observation, hosts []*host) map[string]string {
	if !slices.ContainsFunc(hosts, (*host).needsExplaining) {
		return nil
	}
	words := map[string]string{}
	var name string
	read := func(out io.Reader) error {
		return scan(out, func(e *element) error {
			switch string(e.name) {
			case "name":
				name = e.text()
			case "message", "load-alarm-reason", "suspend-alarm-reason":
				words[name] = scheduler.OneLine(words[name] + " " + e.text())
			}
			return nil
		}, "job_info")
	}
	// The last two options keep jobs out of the listing.
	o.Refine(ctx, explainQueues, func(ctx context.Context) error {
		return c.run(ctx, read, "qstat", "-xml", "-f", "-explain", explainedStates, "-qs", explainedStates, "-s", "r", "-u", "nobody")
	})
	return words
}

// reason names the host's queues that are in error or alarm and, of a closed host,
// those that someone else has closed.
func (h *host) reason(status scheduler.Status, explanations map[string]string) string {
	if status == scheduler.Unavailable {
		return ""
	}
	var parts []string
	ours, named := h.closedByUs(), map[string]bool{}
	for _, state := range stateNames {
		if status != scheduler.Closed && !strings.Contains(explainedStates, state.letter) {
			continue
		}
		for _, in := range h.instances {
			if !in.is(state.letter) || named[in.queue] || (state.letter == "d" && slices.Contains(ours, in.queue)) {
				continue
			}
			named[in.queue] = true
			part := in.queue + " is " + state.name + " (" + in.state + ")"
			if words := explanations[in.queue+"@"+h.name]; words != "" {
				part += ": " + words
			}
			parts = append(parts, part)
		}
	}
	return scheduler.OneLine(strings.Join(parts, "; "))
}
