package slurm

import (
	"cmp"
	"context"
	"errors"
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
		return []providers.Finding{providers.Unprovedf("configuration", "%v", err)}
	}
	rights := c.proveRights(ctx)
	return slices.Concat(
		[]providers.Finding{rights, proveSight(s, rights), proveDynamicNodes(s), c.proveRoom(s, nodes), proveLargeJobs(s), c.proveDispatch(s)},
		c.proveGPUs(s), c.provePartitions(partitions, nodes))
}

// proveRights updates a node that does not exist. The controller checks who is
// asking before it looks for the node.
func (c *cluster) proveRights(ctx context.Context) providers.Finding {
	const subject = "right to close hosts"
	failure, failed := errors.AsType[*command.Error](c.change(ctx, "scontrol", "update", "NodeName=ebroker-no-such-node", "Weight=1"))
	switch {
	case !failed:
		return providers.Unprovedf(subject, "scontrol accepted a node that does not exist")
	case strings.Contains(failure.Stderr, "Invalid node name"):
		return providers.Provedf(subject, "slurmctld lets this user change nodes")
	case strings.Contains(failure.Stderr, "Invalid user id") || strings.Contains(failure.Stderr, "denied"):
		return providers.Refutedf(subject, "slurmctld does not let this user change nodes; run ebrokerd as root or as SlurmUser")
	}
	return providers.Unprovedf(subject, "%v", failure)
}

// proveSight checks that this user sees every job and node. PrivateData hides
// none from a user who has the right to change nodes.
func proveSight(s settings, rights providers.Finding) providers.Finding {
	const subject = "sight of every job"
	private := s.mentions("PrivateData", "jobs") || s.mentions("PrivateData", "nodes")
	if !private || rights.Verdict == providers.Proved {
		return providers.Provedf(subject, "PrivateData hides no job or node from this user")
	}
	detail := "PrivateData is " + s.get("PrivateData") + "; run ebrokerd as root or as SlurmUser"
	return providers.Finding{Subject: subject, Verdict: rights.Verdict, Detail: detail}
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
	if flaws != nil {
		return providers.Refutedf("dynamic nodes", "%s", strings.Join(flaws, "; "))
	}
	return providers.Provedf("dynamic nodes", "Slurm %s takes them", s.get("SLURM_VERSION"))
}

func (c *cluster) proveRoom(s settings, nodes []*node) providers.Finding {
	limit := s.number("MaxNodeCount")
	least := limit - c.spareNodes(s, nodes) + len(c.catalog.kinds)
	if limit < least {
		return providers.Refutedf("room for hosts",
			"MaxNodeCount is %d; the cluster's own nodes, every template's maxNumber and a placeholder for each need at least %d", limit, least)
	}
	return providers.Provedf("room for hosts", "MaxNodeCount is %d", limit)
}

func proveLargeJobs(s settings) providers.Finding {
	const subject = "acceptance of large jobs"
	if !strings.EqualFold(s.get("EnforcePartLimits"), "NO") {
		return providers.Unprovedf(subject, "a job that needs more nodes than there are placeholders is rejected; set EnforcePartLimits=NO")
	}
	return providers.Provedf(subject, "EnforcePartLimits is NO")
}

func (c *cluster) proveDispatch(s settings) providers.Finding {
	const subject = "dispatch to new hosts"
	interval := 60 * time.Second
	parameters := entry(strings.ReplaceAll(strings.ToLower(s.get("SchedulerParameters")), ",", " "))
	if seconds, err := parameters.number("sched_interval"); err == nil {
		interval = time.Duration(seconds) * time.Second
	}
	dispatch := c.cfg.Timing.Dispatch
	if dispatch > 0 && interval >= dispatch {
		return providers.Unprovedf(subject,
			"sched_interval is %s, so a new host may be returned unused after EBROKERD_DISPATCH_TIME (%s); lower the first", interval, dispatch)
	}
	return providers.Provedf(subject, "a job waits up to %s for a host that has joined", interval)
}

// proveGPUs finds nothing unless a template has GPUs.
func (c *cluster) proveGPUs(s settings) []providers.Finding {
	switch {
	case !slices.ContainsFunc(c.catalog.kinds, func(k kind) bool { return k.Shape.GPUs > 0 }):
		return nil
	case !slices.Contains(strings.Split(s.get("GresTypes"), ","), "gpu"):
		return []providers.Finding{providers.Refutedf("GPUs", "a template has GPUs; add gpu to GresTypes")}
	}
	return []providers.Finding{providers.Provedf("GPUs", "GresTypes has gpu")}
}

// provePartitions checks those that EBROKERD_QUEUES names or, for "all", that
// there is one which borrowed hosts join.
func (c *cluster) provePartitions(partitions map[string]partition, nodes []*node) (findings []providers.Finding) {
	joined := map[string]bool{}
	hasPlaceholders := false
	for _, n := range nodes {
		if n.placeholder() {
			hasPlaceholders = true
			for _, name := range n.partitions {
				joined[name] = true
			}
		}
	}
	notJoined := func(subject string) providers.Finding {
		if !hasPlaceholders {
			return providers.Unprovedf(subject, "whether borrowed hosts join is known once the daemon has run and made its placeholders")
		}
		return providers.Refutedf(subject, "borrowed hosts do not join; use Nodes=ALL, or a NodeSet by feature")
	}
	for _, q := range c.cfg.Queues {
		subject := "partition " + q.Name
		_, exists := partitions[q.Name]
		switch {
		case len(q.Hosts) == 0:
		case !exists:
			findings = append(findings, providers.Refutedf(subject, "Slurm has no such partition"))
		case !joined[q.Name]:
			findings = append(findings, notJoined(subject))
		default:
			findings = append(findings, providers.Provedf(subject, "borrowed hosts join it"))
		}
	}
	switch {
	case findings != nil:
		return findings
	case len(joined) == 0:
		return []providers.Finding{notJoined("partitions")}
	}
	return []providers.Finding{providers.Provedf("partitions", "borrowed hosts join %s", strings.Join(slices.Sorted(maps.Keys(joined)), ", "))}
}
