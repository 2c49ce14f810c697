package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/core/fleet/identity"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// noteMismatch reports an entry that was given to a host although its ID or its
// name is not that host's. It precedes the host's taking of the entry's name.
// Such a fault is usually the image's, so the reports of a template count as one.
func (f *Fleet) noteMismatch(h *host) {
	e, in := h.entry, &h.Instance
	wrongID := ""
	if h.identity == identity.Inferred && !strings.EqualFold(e.InstanceID, in.ID) && !strings.EqualFold(e.InstanceID, in.Ref) {
		wrongID = e.InstanceID
	}
	var advice string
	switch {
	case wrongID != h.WrongID:
		h.edit().WrongID = wrongID
		if wrongID != "" {
			advice = "Have each host report its own instance ID, from a file on its own disk"
		}
	case e.InstanceID == "" && e.Name != h.Name && e.Address != in.Address && !f.hosts.index.Same(e.Name, h.Name) && !f.hosts.index.Same(e.Name, in.Name):
		advice = "Have hosts report their instance IDs, or add both domains to LSF_STRIP_DOMAIN"
	}
	if advice != "" {
		f.errors.Report(h.Provider, h.TemplateID, &providers.Error{Class: faults.ClassScheduler, Code: "HostMismatch", Message: fmt.Sprintf(
			"the scheduler's %s is taken for instance %s (%s), which is the only one that fits it. %s", describeEntry(e), in.ID, h.label(), advice)}, time.Time{})
	}
}

// reportSpare reports a host that has a second entry.
func (f *Fleet) reportSpare(h *host, match identity.Match) {
	f.errors.Report(h.Provider, h.TemplateID, &providers.Error{Class: faults.ClassScheduler, Code: "HostMismatch", Message: fmt.Sprintf(
		"instance %s fits both the scheduler's %s, which is taken for it, and its %s, which is unreachable. Have hosts join under the names that the cloud gives them",
		h.Instance.ID, describeEntry(match.Entry), describeEntry(match.Spare))}, time.Time{})
}

func describeEntry(e *scheduler.Host) string {
	if e.InstanceID == "" {
		return "host " + e.Name
	}
	return fmt.Sprintf("host %s, with the instance ID %s", e.Name, e.InstanceID)
}
