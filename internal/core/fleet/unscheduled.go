package fleet

import "github.com/ebroker-project/ebroker/providers"

// advanceUnscheduled moves hosts on where no scheduler is observed, and another
// program answers for their jobs. A host is taken to work from when it runs,
// and is terminated when it is asked back or has stopped, and never otherwise.
func (f *Fleet) advanceUnscheduled() {
	for _, h := range f.hosts.active {
		switch {
		case h.State == Booting && h.Instance.State == providers.Running && h.named():
			f.join(h)
			f.startWork(h)
		case h.State == Draining && h.Cause == AskedBack:
			f.move(h, Returning)
		case h.State == Done && !h.removed():
			h.edit().Membership.Stage = Removed
		}
	}
}
