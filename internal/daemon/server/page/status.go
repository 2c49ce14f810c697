package page

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/server/digest"
	"github.com/ebroker-project/ebroker/mqtt"
)

// How many of each list are shown.
const (
	shownTemplates = 40
	shownErrors    = 30
	shownAccounts  = 8
	shownHolds     = 5
)

// stuckAfter is shorter than the health check's limit, since someone is looking.
const stuckAfter = 3 * time.Second

// status is all that the page shows. static/types.js mirrors it.
type status struct {
	Cluster string    `json:"cluster"`
	Time    time.Time `json:"time"`
	// Standby says who leads, if this daemon does not. State is then nil.
	Standby string `json:"standby"`
	State   *state `json:"state"`
}

type state struct {
	DryRun bool `json:"dryRun"`
	// Stuck says that the loop has not answered, and SteppedAt when it last did its work.
	Stuck          bool      `json:"stuck"`
	SteppedAt      time.Time `json:"steppedAt"`
	Outage         string    `json:"outage"`
	LaunchesPaused bool      `json:"launchesPaused"`
	ReturnsPaused  bool      `json:"returnsPaused"`

	Scheduler reading        `json:"scheduler"`
	Total     digest.Tally   `json:"total"`
	Demand    *digest.Demand `json:"demand"`
	// SetAside are the holds on classes of job.
	SetAside  some[hold]       `json:"setAside"`
	History   series           `json:"history"`
	Providers []provider       `json:"providers"`
	Templates some[template]   `json:"templates"`
	Policies  []digest.Policy  `json:"policies"`
	Accounts  some[account]    `json:"accounts"`
	Errors    some[mqtt.Error] `json:"errors"`
}

type reading struct {
	Name    string    `json:"name"`
	At      time.Time `json:"at,omitzero"`
	Failure string    `json:"failure"`
}

type provider struct {
	reading
	Retired bool `json:"retired"`
	Strays  int  `json:"strays"`
	// Holds are those that are no one template's.
	Holds some[hold]   `json:"holds"`
	Tally digest.Tally `json:"tally"`
}

type template struct {
	Name  string       `json:"name"`
	Tally digest.Tally `json:"tally"`
	// Removed says that it has left the configuration. The rest is then zero.
	Removed   bool     `json:"removed"`
	Priority  int      `json:"priority"`
	MaxNumber int      `json:"maxNumber"`
	Slots     int      `json:"slots"`
	GPUs      int      `json:"gpus"`
	Price     *float64 `json:"price"`
	// Available and Bound are as in `rc view`.
	Available *int   `json:"available"`
	Bound     string `json:"bound"`
	// Hold decides whether it is for sale, and Holds are its others.
	Hold  *hold      `json:"hold"`
	Holds some[hold] `json:"holds"`
	// Closed says why none can be bought, limits apart.
	Closed string `json:"closed"`
}

type account struct {
	Name  string       `json:"name"`
	Tally digest.Tally `json:"tally"`
}

func (p *Page) status(ctx context.Context, r *http.Request) (status, error) {
	name := cmp.Or(r.FormValue("span"), spans[0].name)
	span := slices.IndexFunc(spans[:], func(s span) bool { return s.name == name })
	if span < 0 {
		return status{}, badRequest("span must be 10m, 2h, 1d or 7d")
	}
	d, err := p.reader.Read(ctx)
	switch {
	case errors.Is(err, broker.ErrStandby):
		return status{Cluster: p.cluster, Time: time.Now(), Standby: err.Error()}, nil
	case err != nil:
		return status{}, err
	}
	s := describe(d)
	s.History = p.history.series(span)
	limited, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	s.Stuck = p.reader.Ping(limited) != nil
	return status{Cluster: p.cluster, Time: time.Now(), State: s}, nil
}

func describe(d digest.Digest) *state {
	holds := placeHolds(d)
	s := &state{
		DryRun: d.DryRun, SteppedAt: d.At, LaunchesPaused: d.LaunchesPaused, ReturnsPaused: d.ReturnsPaused,
		Scheduler: reading{d.Config.Scheduler.Kind, d.Observed.At, clip(d.Observed.Failure)},
		Total:     d.Census.Total, Providers: describeProviders(d, holds), Templates: pickTemplates(d.Census.Templates, holds),
		SetAside: describeHolds(holds.onJobs),
		Policies: append([]digest.Policy{}, d.Census.Policies...), Accounts: dearest(d.Census.Accounts), Errors: none[mqtt.Error](),
	}
	if d.Outage != nil {
		s.Outage = clip(d.Outage.Message)
	}
	if d.Demand != nil {
		s.Demand = new(*d.Demand)
		s.Demand.Reasons = slices.Clone(s.Demand.Reasons)
		for i, r := range s.Demand.Reasons {
			s.Demand.Reasons[i].Text, s.Demand.Reasons[i].Example = clip(r.Text), clip(r.Example)
		}
	}
	for _, e := range slices.Backward(d.Errors) {
		s.Errors.add(shownErrors, func() mqtt.Error { return mqtt.Error(e).Public() })
	}
	return s
}

func describeProviders(d digest.Digest, holds holdPlaces) []provider {
	list := []provider{}
	for _, c := range d.Clouds {
		p := provider{reading: reading{c.Name, c.At, clip(c.Failure)}, Retired: c.Retired, Strays: len(c.Strays), Holds: describeHolds(holds.byProvider[c.Name])}
		if tally := d.Census.Providers[c.Name]; tally != nil {
			p.Tally = *tally
		}
		list = append(list, p)
	}
	return list
}

// pickTemplates keeps the order. Where there are too many, it prefers those that are in use or held.
func pickTemplates(all []*digest.Template, holds holdPlaces) some[template] {
	quiet := func(t *digest.Template) bool {
		return t.Standing != nil && t.Standing.Hold == nil && len(holds.ofTemplate(t)) == 0 && t.Hosts() == 0
	}
	spare := shownTemplates
	for _, t := range all {
		if !quiet(t) {
			spare--
		}
	}
	picked := none[template]()
	for _, t := range all {
		if quiet(t) {
			spare--
			if spare < 0 {
				continue
			}
		}
		picked.add(shownTemplates, func() template { return describeTemplate(t, holds) })
	}
	picked.Total = len(all)
	return picked
}

func describeTemplate(t *digest.Template, holds holdPlaces) template {
	described := template{Name: t.Provider + "/" + t.ID, Tally: t.Tally, Removed: t.Standing == nil, Holds: none[hold]()}
	if s := t.Standing; s != nil {
		described.Priority, described.MaxNumber, described.Price = s.Template.Priority, s.Template.MaxNumber, s.Template.Price
		described.Slots, described.GPUs = s.Template.Shape.Slots, s.Template.Shape.GPUs
		described.Available, described.Bound, described.Closed = s.Available, s.Bound, clip(s.Closed)
		described.Hold, described.Holds = holds.describeForTemplate(t)
	}
	return described
}

func dearest(accounts map[string]*digest.Tally) some[account] {
	picked := none[account]()
	for _, name := range slices.SortedFunc(maps.Keys(accounts), func(a, b string) int {
		return cmp.Or(cmp.Compare(accounts[b].Month, accounts[a].Month), cmp.Compare(a, b))
	}) {
		picked.add(shownAccounts, func() account { return account{clip(name), *accounts[name]} })
	}
	return picked
}
