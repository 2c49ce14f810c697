package fleet

import (
	"fmt"

	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/providers"
)

// linkCount counts a provider's hosts that an observation could reach, and
// those that it could not although they run.
type linkCount struct{ up, down int }

func (l *linkCount) add(h *host) {
	switch {
	case h.State != Allocated && h.State != Draining && (h.State != Returning || !h.waitsForJobs()):
	case h.reachable():
		l.up++
	case h.Instance.State == providers.Running && !h.Inherited:
		l.down++
	}
}

// watchLink tells a broken link from broken hosts. When many become unreachable
// together while the cloud shows them running, launches and the hard limit are
// suspended, until some host answers again or none is left.
func (f *Fleet) watchLink(c *cloud) {
	up, down := c.link.up, c.link.down
	many := (down >= 3 && down >= up) || (down >= 2 && up == 0)
	switch held := f.holds.onProvider(c.Name, faults.ClassLink); {
	case many && held == nil:
		f.holds.put(Hold{Provider: c.Name, Class: faults.ClassLink, Because: "the link to its hosts seems to be down"})
		f.Report(c.Name, &providers.Error{Class: faults.ClassLink, Code: "LinkDown", Message: fmt.Sprintf(
			"the scheduler cannot reach %d of %d hosts that the cloud shows running; launches and the hard limit on abnormal hosts are suspended. Check the network",
			down, up+down)})
	case held != nil && !many && (up > 0 || down == 0):
		f.holds.release(func(h *Hold) bool { return h == held })
		for _, h := range c.hosts {
			if !h.abnormalSince.IsZero() {
				h.abnormalSince = f.now // those that are still cut off get their full time
			}
		}
	}
}
