package metrics

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	// mostHeldSeries bounds each gauge that names what is held.
	mostHeldSeries = 200
	// longestHeldLabel bounds a label that a cloud or a scheduler has worded.
	longestHeldLabel = 100
)

// heldLabels name what is held, and why. Classes of job are told apart by their queue alone.
type heldLabels struct{ provider, template, pool, together, jobs, stage, class, code string }

var heldLabelNames = []string{"provider", "template", "pool", "together", "jobs", "stage", "class", "code"}

func (l heldLabels) values() []string {
	return []string{l.provider, l.template, l.pool, l.together, l.jobs, l.stage, l.class, l.code}
}

func labelsOf(h api.HoldStatus) heldLabels {
	l := heldLabels{provider: label(h.Provider), template: label(h.TemplateID), stage: string(h.Stage), class: label(string(h.Class))}
	if h.Pool != (templates.Pool{}) {
		l.pool = shortLabel(h.Pool.String())
	}
	if h.Together > 0 {
		l.together = strconv.Itoa(h.Together)
	}
	if h.Jobs != nil {
		l.jobs = shortLabel(strings.TrimSpace("queue " + h.Jobs.Queue))
	}
	if !strings.Contains(h.Because, " ") { // a cloud's code, and not words that may name a job or a host
		l.code = shortLabel(h.Because)
	}
	return l
}

func shortLabel(text string) string { return label(text[:min(len(text), longestHeldLabel)]) }

// held is the holds that have one set of labels.
type held struct {
	count int
	// until is the soonest of their ends, or zero.
	until time.Time
}

// collectHolds takes the gravest first, since the last may get no series of their own.
func (s *state) collectHolds(g gauges, holds []api.HoldStatus) {
	stopping := map[[2]string]int{}
	named := map[heldLabels]held{}
	unnamed := 0
	for _, h := range holds {
		if h.Class == fleet.ClassOffers {
			continue
		}
		if h.StopsLaunches {
			stopping[[2]string{cmp.Or(h.Provider, faults.SourceScheduler), string(h.Class)}]++
		}
		labels := labelsOf(h)
		alike, listed := named[labels]
		if !listed && len(named) == mostHeldSeries {
			unnamed++
			continue
		}
		alike.count++
		if h.Until != nil {
			alike.until = fleet.Sooner(alike.until, *h.Until)
		}
		named[labels] = alike
	}

	for labels, n := range stopping {
		g.count(s.holds, n, labels[:]...)
	}
	for labels, alike := range named {
		g.count(s.held, alike.count, labels.values()...)
		if !alike.until.IsZero() {
			g.set(s.heldUntil, float64(alike.until.Unix()), labels.values()...)
		}
	}
	g.count(s.heldUnnamed, unnamed)
}
