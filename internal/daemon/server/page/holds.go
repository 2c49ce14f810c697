package page

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/server/digest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

type hold struct {
	// Part is empty where all of a provider or a template is held.
	Part          string          `json:"part"`
	Stage         fleet.HoldStage `json:"stage"`
	StopsLaunches bool            `json:"stopsLaunches"`
	Class         providers.Class `json:"class"`
	Because       string          `json:"because"`
	Until         *time.Time      `json:"until,omitempty"`
}

// holdPlaces has each hold under the one place that shows it.
type holdPlaces struct {
	now        time.Time
	byTemplate map[fleet.TemplateName][]api.HoldStatus
	// byProvider are those that are no one template's.
	byProvider map[string][]api.HoldStatus
	onJobs     []api.HoldStatus
}

func placeHolds(d digest.Digest) holdPlaces {
	p := holdPlaces{now: time.Now(), byTemplate: map[fleet.TemplateName][]api.HoldStatus{}, byProvider: map[string][]api.HoldStatus{}}
	for _, h := range broker.DescribeHolds(d.Holds, p.now) {
		switch {
		case h.Jobs != nil:
			p.onJobs = append(p.onJobs, h)
		case h.TemplateID != "":
			name := fleet.TemplateName{Provider: h.Provider, ID: h.TemplateID}
			p.byTemplate[name] = append(p.byTemplate[name], h)
		default:
			p.byProvider[h.Provider] = append(p.byProvider[h.Provider], h)
		}
	}
	return p
}

func (p holdPlaces) ofTemplate(t *digest.Template) []api.HoldStatus {
	return p.byTemplate[fleet.TemplateName{Provider: t.Provider, ID: t.ID}]
}

// describeForTemplate gives the hold that decides whether a template is for
// sale, if there is one, and the template's other holds.
func (p holdPlaces) describeForTemplate(t *digest.Template) (deciding *hold, others some[hold]) {
	s, own := t.Standing, p.ofTemplate(t)
	if s.Hold != nil && s.Template.Unusable == "" {
		if h := broker.DescribeHold(s.Hold, p.now); h.Stage != fleet.Lapsed {
			deciding = new(describeHold(h))
		}
	}
	others = none[hold]()
	for _, h := range own {
		whole := partHeld(h) == ""
		switch {
		case whole && deciding == nil && s.Closed == "":
			deciding = new(describeHold(h))
		case whole && s.Hold != nil && s.Hold.TemplateID != "" && deciding != nil && deciding.Part == "" && deciding.Class == h.Class:
			// It is the deciding one.
		default:
			others.add(shownHolds, func() hold { return describeHold(h) })
		}
	}
	return deciding, others
}

func describeHolds(holds []api.HoldStatus) some[hold] {
	described := none[hold]()
	for _, h := range holds {
		described.add(shownHolds, func() hold { return describeHold(h) })
	}
	return described
}

func describeHold(h api.HoldStatus) hold {
	return hold{Part: clip(partHeld(h)), Stage: h.Stage, StopsLaunches: h.StopsLaunches, Class: h.Class, Because: clip(h.Because), Until: h.Until}
}

// partHeld says what a hold's place on the page does not.
func partHeld(h api.HoldStatus) string {
	if h.Jobs != nil {
		return h.Subject
	}
	var parts []string
	if h.Pool != (templates.Pool{}) {
		parts = append(parts, h.Pool.String())
	}
	if h.Together > 0 {
		parts = append(parts, fmt.Sprintf("%d or more hosts at once", h.Together))
	}
	return strings.Join(parts, ", ")
}
