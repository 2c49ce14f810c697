package api

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// HoldStatus says what is held, why and until when.
type HoldStatus struct {
	// Subject is the five fields that follow, in words.
	Subject string `json:"subject"`
	// Provider is empty where a class of job is held everywhere.
	Provider string `json:"provider"`
	// TemplateID is empty where every template is held.
	TemplateID string `json:"templateId"`
	// Pool is a scope: an empty field means every value.
	Pool templates.Pool `json:"pool"`
	// Together, unless it is 0, limits it to jobs that need at least so many new hosts at once.
	Together int `json:"together"`
	// Jobs, unless it is nil, limits it to one class of job.
	Jobs *scheduler.Class `json:"jobs"`

	Stage fleet.HoldStage `json:"stage"`
	// StopsLaunches is false for a suspect, for one that is due, and for the class offers.
	StopsLaunches bool `json:"stopsLaunches"`

	Class   providers.Class `json:"class"`
	Because string          `json:"because"`
	// Since is the time of the last failure, and Failures counts those in a row.
	Since    *time.Time `json:"since"`
	Failures int        `json:"failures"`
	// Until is when the stage ends, or nil where no timer ends it.
	Until *time.Time `json:"until"`
	// ThenDue says that it is due for a trial at that time. Otherwise it ends then.
	ThenDue bool `json:"thenDue"`
}

// Enter sets the hold's stage.
func (h *HoldStatus) Enter(stage fleet.HoldStage) {
	h.Stage = stage
	switch h.Class {
	case fleet.ClassOffers:
		h.StopsLaunches = false
	case faults.ClassLink: // it stays due for as long as the link is down and no job waits
		h.StopsLaunches = true
	default:
		h.StopsLaunches = stage == fleet.InForce || stage == fleet.OnTrial
	}
}

// AsOf gives a copy of the view in which the holds whose time is up have moved
// on. A view can be older than their ends, and a plug-in's often is.
func (v View) AsOf(now time.Time) View {
	ended := func(until *time.Time) bool { return until != nil && !now.Before(*until) }

	v.Holds = slices.DeleteFunc(slices.Clone(v.Holds), func(h HoldStatus) bool { return ended(h.Until) && !h.ThenDue })
	for i := range v.Holds {
		if h := &v.Holds[i]; ended(h.Until) {
			h.Until, h.ThenDue = nil, false
			h.Enter(fleet.Due)
		}
	}
	v.Providers = slices.Clone(v.Providers)
	for i := range v.Providers {
		p := &v.Providers[i]
		p.Avoided = slices.DeleteFunc(slices.Clone(p.Avoided), func(a AvoidedPool) bool { return ended(a.Until) })
	}
	v.Templates = slices.Clone(v.Templates)
	for i := range v.Templates {
		if t := &v.Templates[i]; ended(t.HeldUntil) {
			t.HeldUntil, t.HeldBecause, t.HeldStage = nil, "", ""
		}
	}
	return v
}
