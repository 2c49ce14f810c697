package fleet

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/providers"
)

// A twin is a second daemon with our owner ID, as on a cloned management host.
// Neither would count the other's hosts in time, and each could end them.

// twinWatch tells our own launches from a twin's.
type twinWatch struct {
	startedAt time.Time
	// launches are those that this run did not make, by token. One is true if a twin made it.
	launches map[string]bool
}

// isTwins reports whether an instance with our owner ID and no record was
// launched by another daemon while this one ran. The first such instance
// stops all buying, until an administrator resumes it.
func (f *Fleet) isTwins(c *cloud, in providers.Instance) bool {
	token := in.Ownership.Launch
	if f.id.Unscheduled || f.id.Onlooker || f.id.made(token) {
		return false
	}
	byTwin, judged := f.twins.launches[token]
	if judged {
		return byTwin && f.control.Twin != ""
	}
	// Clouds give the time to the second. What the first snapshot lists is older than we are, whatever their clocks say.
	recent := c.snapshots > 0 && !in.LaunchedAt.Before(f.twins.startedAt.Truncate(time.Second))
	byTwin = token != "" && (recent || f.control.Twin != "")
	f.twins.launches[token] = byTwin
	if byTwin {
		f.control.edit().Twin = in.ID
		f.replan = true
		f.Report(c.Name, &providers.Error{Class: faults.ClassStray, Code: "TwinDaemon", Message: fmt.Sprintf(
			"instance %s has our owner ID, %s, and a launch that we never made: a twin of this daemon is running, as on a cloned management host. "+
				"Nothing more is bought. Stop the twin, or give it an empty state folder, and then run: ebadmin rc resume", in.ID, f.id.Owner)})
	}
	return byTwin
}

// mayServeTwin reports whether a host that our scheduler cannot reach may be working for a twin's.
func (f *Fleet) mayServeTwin(h *host) bool {
	return !h.reachable() && (f.control.Twin != "" || h.leftToTwin())
}

// leftToTwin says that a twin launched the host, and that it has not joined our cluster.
func (h *host) leftToTwin() bool { return h.ByTwin && !h.joined() }
