package gridengine

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/providers"
)

// Prove changes nothing. What tending would add counts as there.
func (c *cluster) Prove(ctx context.Context) []providers.Finding {
	findings := []providers.Finding{
		c.proveListed(ctx, "manager", "-sm", "-am", userName, func(name string) string { return name }),
		c.proveListed(ctx, "administrative host", "-sh", "-ah", os.Hostname, label),
	}
	l, hosts, err := c.readLayout(ctx)
	if err != nil {
		return append(findings, finding("settings", providers.Refuted, "%v", err))
	}
	return slices.Concat(findings, l.proveQueues(), l.proveAttributes(),
		[]providers.Finding{l.proveUpkeep(hosts), l.proveOrder(), l.proveNames()})
}

func finding(subject string, verdict providers.Verdict, format string, args ...any) providers.Finding {
	return providers.Finding{Subject: subject, Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
}

func userName() (string, error) {
	u, err := user.Current()
	if err != nil {
		return "", err
	}
	return u.Username, nil
}

// proveListed looks for us in one of the two lists that allow changes. A
// manager also sees every user's jobs.
func (c *cluster) proveListed(ctx context.Context, role, show, add string, own func() (string, error), key func(string) string) providers.Finding {
	name, err := own()
	if err != nil {
		return finding(role, providers.Unproved, "%v", err)
	}
	var listed []byte
	err = c.run(ctx, func(r io.Reader) (err error) {
		listed, err = io.ReadAll(r)
		return err
	}, "qconf", show)
	switch {
	case err != nil:
		return finding(role, providers.Refuted, "%v", err)
	case slices.ContainsFunc(strings.Fields(string(listed)), func(entry string) bool { return key(entry) == key(name) }):
		return finding(role, providers.Proved, "%s is one", name)
	}
	return finding(role, providers.Refuted, "%s is not one, so no host could be added or closed; have a manager run qconf %s %s", name, add, name)
}

func (l *layout) proveQueues() (findings []providers.Finding) {
	for _, c := range l.cfg.Queues {
		if len(c.Hosts) > 0 && !slices.ContainsFunc(l.queues, func(q *queue) bool { return q.name == c.Name }) {
			findings = append(findings, finding("queue "+c.Name, providers.Refuted, "the cluster has no such queue; see EBROKERD_QUEUES"))
		}
	}
	for _, q := range l.borrowing {
		var served []string
		disabled := false
		for _, o := range l.offers {
			if q.reaches(o.groups) {
				served = append(served, o.template.Name())
				disabled = disabled || q.on(o.groups, "initial_state") == "disabled"
			}
		}
		f := finding("queue "+q.name, providers.Proved, "takes hosts of %s", strings.Join(served, ", "))
		if disabled {
			f.Verdict, f.Detail = providers.Refuted, "its initial_state is disabled, so a new host would take no job; set it to default"
		}
		findings = append(findings, f)
	}
	if len(findings) == 0 {
		findings = append(findings, finding("queues", providers.Refuted, "none borrows; see EBROKERD_QUEUES"))
	}
	return findings
}

func (l *layout) proveAttributes() (findings []providers.Finding) {
	for _, misfit := range l.misfits {
		findings = append(findings, finding("attributes", providers.Unproved, "%s", misfit))
	}
	for _, o := range l.offers {
		if o.template.Shape.MemMB == 0 {
			findings = append(findings, finding("attributes", providers.Unproved,
				"%s has no mem attribute, so memory is not counted on its hosts", o.template.Name()))
		}
	}
	if findings == nil {
		findings = append(findings, finding("attributes", providers.Proved, "a job can ask for each with -l"))
	}
	return findings
}

func (l *layout) proveUpkeep(hosts *roster) providers.Finding {
	const subject = "upkeep"
	if r := l.resource(idResource); r.name != idResource || !r.textual() || r.forced() {
		return finding(subject, providers.Refuted, "%s must be a string that is not FORCED, and the complex has: %s",
			idResource, strings.Join(strings.Fields(r.line), " "))
	}
	var additions []string
	for _, r := range l.missing {
		additions = append(additions, "the complex "+r.name)
	}
	if _, exists := l.groups[ourGroup]; !exists {
		additions = append(additions, "the host group "+ourGroup)
	}
	for _, q := range l.unreached {
		additions = append(additions, ourGroup+" to queue "+q.name)
	}
	if hosts.withID(placeholderID) == nil {
		if hosts.withName(placeholderNames[0]) != nil {
			return finding(subject, providers.Unproved, "%v", errNoPlaceholder)
		}
		additions = append(additions, "a placeholder host")
	}
	if additions == nil {
		return finding(subject, providers.Proved, "nothing is missing")
	}
	return finding(subject, providers.Proved, "the daemon will add %s", strings.Join(additions, ", "))
}

func (l *layout) proveOrder() providers.Finding {
	if l.sortsBySeqNo {
		return finding("order of hosts", providers.Proved, "the site's own hosts fill first, then templates by priority")
	}
	return finding("order of hosts", providers.Unproved,
		"jobs are spread by load, which keeps borrowed hosts from emptying; set queue_sort_method to seqno with qconf -msconf")
}

func (l *layout) proveNames() providers.Finding {
	if file := l.cfg.Naming.HostsFile; file != "" {
		return finding("host names", providers.Proved, "they are kept in %s", file)
	}
	return finding("host names", providers.Unproved,
		"sge_qmaster must resolve each new host's name and address; if DNS does not, set EBROKERD_HOSTS_FILE")
}
