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
