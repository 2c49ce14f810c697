package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/command"
	"github.com/ebroker-project/ebroker/providers"
)

// Prove reads slurm.conf as the controller has it, and tries our rights.
func (c *cluster) Prove(ctx context.Context) []providers.Finding {
	s, settingsErr := c.readSettings(ctx)
	partitions, partitionsErr := c.readPartitions(ctx)
	nodes, nodesErr := c.readNodes(ctx)
	if err := cmp.Or(settingsErr, partitionsErr, nodesErr); err != nil {
		return []providers.Finding{{Subject: "configuration", Verdict: providers.Unproved, Detail: err.Error()}}
	}
	rights := c.proveRights(ctx)
	return slices.Concat(
		[]providers.Finding{rights, proveSight(s, rights), proveDynamicNodes(s), c.proveRoom(s, nodes)},
		c.proveSettings(s), c.provePartitions(partitions, nodes))
}

// judge gives a finding that is proved, unless a flaw is given.
func judge(subject, proof string, verdict providers.Verdict, flawed bool, flaw string) providers.Finding {
	if flawed {
		return providers.Finding{Subject: subject, Verdict: verdict, Detail: flaw}
	}
	return providers.Finding{Subject: subject, Verdict: providers.Proved, Detail: proof}
}

// proveRights updates a node that does not exist. The controller checks who is
// asking before it looks for the node.
func (c *cluster) proveRights(ctx context.Context) providers.Finding {
	f := providers.Finding{Subject: "right to close hosts", Verdict: providers.Unproved, Detail: "scontrol accepted a node that does not exist"}
	failure, failed := errors.AsType[*command.Error](c.change(ctx, "scontrol", "update", "NodeName=ebroker-no-such-node", "Weight=1"))
	switch {
	case !failed:
	case strings.Contains(failure.Stderr, "Invalid node name"):
		f.Verdict, f.Detail = providers.Proved, "slurmctld lets this user change nodes"
	case strings.Contains(failure.Stderr, "Invalid user id") || strings.Contains(failure.Stderr, "denied"):
		f.Verdict, f.Detail = providers.Refuted, "slurmctld does not let this user change nodes; run ebrokerd as root or as SlurmUser"
	default:
		f.Detail = failure.Error()
	}
	return f
}

func proveSight(s settings, rights providers.Finding) providers.Finding {
	private := s.mentions("PrivateData", "jobs") || s.mentions("PrivateData", "nodes")
	return judge("sight of every job", "PrivateData hides no job or node from this user", rights.Verdict, private && rights.Verdict != providers.Proved,
		fmt.Sprintf("PrivateData is %s; run ebrokerd as root or as SlurmUser", s.get("PrivateData")))
}

func proveDynamicNodes(s settings) providers.Finding {
	var flaws []string
	if !s.since("22.05") {
		flaws = append(flaws, "they need Slurm 22.05 or later, and this is "+s.get("SLURM_VERSION"))
	}
	if !s.mentions("SelectType", "cons_tres") {
		flaws = append(flaws, "set SelectType=select/cons_tres")
	}
	// Older nodes cannot pass a message on to a node that slurm.conf does not list.
	if !s.since("23.11") && s.number("TreeWidth") < s.number("MaxNodeCount") {
		flaws = append(flaws, "set TreeWidth=65533")
	}
	return judge("dynamic nodes", "Slurm "+s.get("SLURM_VERSION")+" takes them", providers.Refuted, flaws != nil, strings.Join(flaws, "; "))
}

func (c *cluster) proveRoom(s settings, nodes []*node) providers.Finding {
	limit := s.number("MaxNodeCount")
	least := limit - c.spareNodes(s, nodes) + len(c.catalog.kinds)
	return judge("room for hosts", fmt.Sprintf("MaxNodeCount is %d", limit), providers.Refuted, limit < least, fmt.Sprintf(
		"MaxNodeCount is %d; the cluster's own nodes, every template's maxNumber and a placeholder for each need at least %d", limit, least))
}

func (c *cluster) proveSettings(s settings) []providers.Finding {
	interval := 60 * time.Second
	parameters := entry(strings.ReplaceAll(strings.ToLower(s.get("SchedulerParameters")), ",", " "))
	if seconds, err := parameters.number("sched_interval"); err == nil {
		interval = time.Duration(seconds) * time.Second
	}
	dispatch := c.cfg.Timing.Dispatch
	findings := []providers.Finding{
		judge("acceptance of large jobs", "EnforcePartLimits is NO", providers.Unproved, !strings.EqualFold(s.get("EnforcePartLimits"), "NO"),
			"a job that needs more nodes than there are placeholders is rejected; set EnforcePartLimits=NO"),
		judge("dispatch to new hosts", fmt.Sprintf("a job waits up to %s for a host that has joined", interval),
			providers.Unproved, dispatch > 0 && interval >= dispatch,
			fmt.Sprintf("sched_interval is %s, so a new host may be returned unused after EBROKERD_DISPATCH_TIME (%s); lower the first", interval, dispatch)),
	}
	if slices.ContainsFunc(c.catalog.kinds, func(k kind) bool { return k.Shape.GPUs > 0 }) {
		findings = append(findings, judge("GPUs", "GresTypes has gpu", providers.Refuted,
			!slices.Contains(strings.Split(s.get("GresTypes"), ","), "gpu"), "a template has GPUs; add gpu to GresTypes"))
	}
	return findings
}

// provePartitions checks those that EBROKERD_QUEUES names or, for "all", that
// there is one which borrowed hosts join.
func (c *cluster) provePartitions(partitions map[string]partition, nodes []*node) (findings []providers.Finding) {
	joined := map[string]bool{}
	tended := false
	for _, n := range nodes {
		if n.placeholder() {
			tended = true
			for _, name := range n.partitions {
				joined[name] = true
			}
		}
	}
	verdict, flaw := providers.Refuted, "borrowed hosts do not join; use Nodes=ALL, or a NodeSet by feature"
	if !tended {
		verdict, flaw = providers.Unproved, "whether borrowed hosts join is known once the daemon has run and made its placeholders"
	}
	for _, q := range c.cfg.Queues {
		if _, exists := partitions[q.Name]; !exists && len(q.Hosts) > 0 {
			findings = append(findings, providers.Finding{Subject: "partition " + q.Name, Verdict: providers.Refuted, Detail: "Slurm has no such partition"})
		} else if len(q.Hosts) > 0 {
			findings = append(findings, judge("partition "+q.Name, "borrowed hosts join it", verdict, !joined[q.Name], flaw))
		}
	}
	if findings == nil {
		findings = append(findings, judge("partitions", "borrowed hosts join "+strings.Join(slices.Sorted(maps.Keys(joined)), ", "), verdict, len(joined) == 0, flaw))
	}
	return findings
}
