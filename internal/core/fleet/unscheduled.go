package fleet

import "github.com/ebroker-project/ebroker/providers"

// presume moves hosts on where no scheduler is observed, and another program
// answers for their jobs. A host is taken to work from when it runs, and is
// terminated when it is asked back or has stopped, and never otherwise.
func (f *Fleet) presume() {
	for _, h := range f.restless {
		switch {
		case h.State == Booting && h.Instance.State == providers.Running && h.named():
			f.join(h)
			f.work(h)
		case h.State == Draining && h.Cause == AskedBack:
			f.setState(h, Returning)
		case h.State == Done && !h.Removed:
			f.edit(h).Removed = true
		}
	}
}
