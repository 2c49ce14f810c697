package slurm

import (
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// afterReason is what scontrol prints after a node's reason: who gave it and
// when, or else the next field.
var afterReason = regexp.MustCompile(` \[[^ \]]*@[^\]]*\]| (Comment|Extra|InstanceId)=`)

// shownReason is why someone else has closed the node, or why it is down.
func (n *node) shownReason() string {
	if (!n.closed() && !n.down()) || strings.HasPrefix(n.reason, mark) {
		return ""
	}
	return scheduler.OneLine(afterReason.Split(n.reason, 2)[0])
}

// label is a job's user, and its reason for pending.
type label struct{ user, reason string }

// labels keeps each label once, however many jobs have it.
type labels struct {
	all []label
	// places are by the text that squeue printed.
	places map[label]int32
}

// place gives a label's index in all.
func (l *labels) place(user, reason string) int32 {
	// A list of the nodes that are unavailable follows some reasons.
	reason, _, _ = strings.Cut(reason, ", UnavailableNodes:")
	if i, known := l.places[label{user, reason}]; known {
		return i
	}
	i := int32(len(l.all))
	user = strings.Clone(user)
	l.places[label{user, strings.Clone(reason)}] = i
	if reason == "None" {
		reason = ""
	}
	l.all = append(l.all, label{user, scheduler.OneLine(reason)})
	return i
}
