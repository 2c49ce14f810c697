package lsf

import (
	"fmt"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// blocked says why a new host would not start such a job, going by LSF's word.
func (r *rationing) blocked(k *class) string {
	// On the receiving side, a forwarded job may show this cluster's name.
	q := r.queue(k.queue)
	forwarded := k.forwardedTo != "" && k.forwardedTo != r.Cluster && (len(q.ReceiveFrom) == 0 || len(q.SendTo) > 0)
	switch {
	case k.held:
		return "it is held"
	case forwarded:
		return "it has been forwarded to " + k.forwardedTo
	case k.why.blocking != "":
		return "LSF says: " + k.why.blocking
	case k.unreleased():
		return "LSF has not yet looked at its dependency"
	case k.reservation != "":
		return fmt.Sprintf("it may run only on the hosts of reservation %.100s", k.reservation)
	case r.queueRows[k.queue].inactive:
		return "its queue is inactive"
	}
	return ""
}

// unreleased reports whether such a job waits for something other than a host to come first.
func (k *class) unreleased() bool {
	return k.held || k.why.unreleased || (k.dependent && (k.why.text == "" || k.why.unconsidered))
}

// keptOnSite says what keeps a job off every borrowed host, and what to change.
func (r *rationing) keptOnSite(k *class) string {
	if k.askedHosts != "" && r.lists.asked(k.askedHosts).newHost == lsfmodel.No {
		return fmt.Sprintf("it may run only on %.100s, where no borrowed host can be; "+
			"drop its -m, add \"others\" to that, or name a group with a pattern for borrowed hosts", k.askedHosts)
	}
	if q := r.LSF.Queue(k.queue); q != nil && r.lists.ofQueue(k.queue).newHost == lsfmodel.No {
		return fmt.Sprintf("the HOSTS of queue %s (%s) admit no borrowed host; add \"others\" to them, or a group with a pattern for borrowed hosts",
			q.Name, placeOf(q.HostsAt))
	}
	return ""
}

// doubtHosts has one host tried for a job whose lists may not admit any.
func (r *rationing) doubtHosts(k *class) {
	switch {
	case k.askedHosts != "" && r.lists.inDoubt(r.lists.asked(k.askedHosts)):
		doubt(&k.like, fmt.Sprintf("%.60s may have no borrowed host", k.askedHosts))
	case r.lists.inDoubt(r.lists.ofQueue(k.queue)):
		doubt(&k.like, "the HOSTS of queue "+k.queue+" may admit no borrowed host")
	}
}

// doubt adds to the job's reason, since a host that is used settles the doubt for all jobs with that reason.
func doubt(j *scheduler.Job, why string) {
	j.Unexplained, j.Reason = true, scheduler.OneLine(strings.TrimSuffix(why+"; "+j.Reason, "; "))
}

func placeOf(p lsfmodel.Place) string { return fmt.Sprintf("%s:%d", p.File, p.Line) }
