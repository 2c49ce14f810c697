package fleet

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Offer is what a template could still get, as of some snapshot.
type Offer struct {
	providers.Offer
	// Counted is the slots of the template's hosts that its quotas had counted.
	// Hosts bought or returned since are set against what was left.
	Counted int
}

// survey lists the templates whose offers the next snapshot is to ask for.
// Only snapshots at the full interval ask, and none while the query is held.
func (f *Fleet) survey(c *cloud) (list []*templates.Template) {
	c.surveying = !c.retired && !f.now.Before(c.surveyAt) && f.holdOn(c, ClassOffers) == nil
	if !c.surveying {
		return nil
	}
	for _, t := range f.cfg.Templates {
		if t.Provider == c.Name && t.Unusable == "" && t.MaxNumber > 0 {
			list = append(list, t)
		}
	}
	return list
}

// takeOffers is told the slots of the live hosts that the snapshot lists, by template.
func (f *Fleet) takeOffers(c *cloud, s providers.Snapshot, counted map[string]int) {
	if !c.surveying {
		return
	}
	c.surveyAt = c.beganAt.Add(f.cfg.Timing.Query)
	f.stale = f.stale || len(s.Offers)+len(c.offers) > 0
	c.offers = make(map[string]Offer, len(s.Offers))
	for _, o := range s.Offers {
		c.offers[o.TemplateID] = Offer{Offer: o, Counted: counted[o.TemplateID]}
	}

	e := s.OffersErr
	if e == nil || e.Paced {
		c.offersErr = ""
		return
	}
	hold := Hold{Provider: c.Name, Class: ClassOffers, Because: because(e), Until: f.now.Add(f.delay())}
	f.hold(hold)
	if c.offersErr != hold.Because {
		c.offersErr = hold.Because
		unknown := *e
		unknown.Message = "availability is unknown, and launches go on without it: " + e.Message
		f.report(c.Name, "", &unknown, hold.Until)
	}
}

// startupWait is how long launches wait for every provider's first snapshot. It
// keeps the quickest cloud from getting the work of the best, and a hung one
// from stalling the others.
const startupWait = 5 * time.Second

func (f *Fleet) expireStartup() {
	unread := slices.ContainsFunc(f.clouds, func(c *cloud) bool { return c.read == 0 && c.failures == 0 && !c.retired })
	if f.starting && (!unread || f.due(f.started.Add(startupWait))) {
		f.starting, f.stale = false, true
	}
}
