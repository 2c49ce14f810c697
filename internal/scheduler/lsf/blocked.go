package lsf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// incurableReason matches the pending reasons that no new host would clear. Any
// other reason is assumed to be a lack of hosts.
var incurableReason = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`dependency condition`,
	`specified start time`,
	`suspended by .* while pending`,
	`running element limit`,
	`queue is inactivated`,
	`before queue's run window`,
	`queue (PROC|TASK)LIMIT`,
	`(queue|user|groups?) has (reached|not enough)`,
	`per-user job slots of the queue`,
	`limit defined on (user|queue|project|cluster|application)`,
	`jobs submitted by root`,
}, "|"))

var hostCount = regexp.MustCompile(`: \d+ hosts?$`)

// pendingReason is LSF's reasons, without the number of hosts that each applies to.
func pendingReason(reasons string) string {
	var kept []string
	for reason := range strings.SplitSeq(reasons, ";") {
		reason = hostCount.ReplaceAllString(strings.TrimSpace(reason), "")
		if reason != "" {
			kept = append(kept, reason)
		}
	}
	return scheduler.OneLine(strings.Join(kept, "; "))
}

// blocked says why a new host would not start such a job, going by LSF's word.
// hosts has the keys of the cluster's hosts.
func (p *policy) blocked(r *request, hosts map[string]bool) string {
	if r.held {
		return "it is held"
	}
	// On the receiving side, a forwarded job may show this cluster's name.
	if q := p.queue(r.queue); r.forwardedTo != "" && r.forwardedTo != p.Cluster && (len(q.ReceiveFrom) == 0 || len(q.SendTo) > 0) {
		return "it has been forwarded to " + r.forwardedTo
	}
	for reason := range strings.SplitSeq(r.reasons, ";") {
		if incurableReason.MatchString(reason) {
			return "LSF says: " + hostCount.ReplaceAllString(strings.TrimSpace(reason), "")
		}
	}
	if r.dependent && (r.reasons == "" || strings.Contains(r.reasons, "New job is waiting")) {
		return "LSF has not yet looked at its dependency"
	}
	// Any other name is a group's or "others", and may come to hold a new host.
	asked := strings.FieldsFunc(r.askedHosts, func(r rune) bool { return r == ' ' || r == ':' })
	if len(asked) > 0 && !slices.ContainsFunc(asked, func(host string) bool {
		host, _, _ = strings.Cut(strings.TrimSuffix(host, "!"), "+")
		return !hosts[key(host)]
	}) {
		return "it may run only on the hosts that it names"
	}
	return ""
}
