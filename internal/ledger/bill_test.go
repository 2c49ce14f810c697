package ledger_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// at is a time in hours from midnight.
func at(hours float64) time.Time {
	return time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC).Add(time.Duration(hours * float64(time.Hour)))
}

func span(from, to float64) ledger.Span { return ledger.Span{From: at(from), To: at(to)} }

func known(cost float64) ledger.Money { return ledger.Money{Cost: &cost, AtLeast: cost} }

func use(hours, cost float64) ledger.Use { return ledger.Use{Hours: hours, Money: known(cost)} }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func bill(period ledger.Span, by ledger.Grouping, stints ...ledger.Stint) *ledger.Bill {
	b := ledger.NewBill(period, by)
	for _, s := range stints {
		b.Add(s)
	}
	return b
}

var (
	// It boots from 8:00 to 8:15, works 8:15 to 10:00 and 11:00 to 11:30, and goes at 12:00.
	worker = ledger.Stint{
		Provider: "aws", TemplateID: "large", Account: "cad", Price: new(2.0),
		Span: span(8, 12), JoinedAt: at(8.25), Busy: []ledger.Span{span(8.25, 10), span(11, 11.5)},
	}
	neverJoined = ledger.Stint{Provider: "aws", TemplateID: "small", Account: "ml", Price: new(0.4), Span: span(9, 9.5)}
	// It joined the day before, and its earlier stint is booked.
	running = ledger.Stint{
		Provider: "google", TemplateID: "large", Account: "cad", Price: new(3.0),
		Span: span(10, 14), JoinedAt: at(-5), Busy: []ledger.Span{span(13, 14)}, Open: true,
	}
	unpriced = ledger.Stint{Provider: "aws", TemplateID: "odd", Account: "cad", Span: span(12, 14), JoinedAt: at(12), Open: true}
)

func TestOneHostsLife(t *testing.T) {
	for name, c := range map[string]struct {
		period                     ledger.Span
		booting, busy, idle, total ledger.Use
	}{
		"whole":           {span(0, 24), use(0.25, 0.5), use(2.25, 4.5), use(1.5, 3), use(4, 8)},
		"cut in its job":  {span(9, 11.25), use(0, 0), use(1.25, 2.5), use(1, 2), use(2.25, 4.5)},
		"cut as it boots": {span(0, 8.125), use(0.125, 0.25), use(0, 0), use(0, 0), use(0.125, 0.25)},
		"after it":        {span(12, 24), use(0, 0), use(0, 0), use(0, 0), use(0, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, bill(c.period, ledger.Grouping{}, worker).Total(),
				ledger.Line{Rate: known(0), Booting: c.booting, Busy: c.busy, Idle: c.idle, Total: c.total})
		})
	}
}

func TestGroupsComeDearestFirstAndAddUp(t *testing.T) {
	totals := func(by ledger.Grouping) (groups []ledger.Group, costs []float64) {
		for _, l := range bill(span(0, 14), by, neverJoined, worker, running).Lines() {
			groups, costs = append(groups, l.Group), append(costs, *l.Total.Cost)
		}
		return groups, costs
	}
	groups, costs := totals(ledger.Grouping{Template: true})
	equal(t, groups, []ledger.Group{{Provider: "google", TemplateID: "large"}, {Provider: "aws", TemplateID: "large"}, {Provider: "aws", TemplateID: "small"}})
	equal(t, costs, []float64{12, 8, 0.2})

	groups, costs = totals(ledger.Grouping{Account: true})
	equal(t, groups, []ledger.Group{{Account: "cad"}, {Account: "ml"}})
	equal(t, costs, []float64{20, 0.2})

	_, costs = totals(ledger.Grouping{Provider: true})
	equal(t, costs, []float64{12, 8.2})

	equal(t, bill(span(0, 14), ledger.Grouping{}, neverJoined, worker, running).Total(), ledger.Line{
		Hosts: 1, Rate: known(3), Booting: use(0.75, 0.7), Busy: use(3.25, 7.5), Idle: use(4.5, 12), Total: use(8.5, 20.2),
	})
}

func TestTheRateIsNowsWhateverThePeriod(t *testing.T) {
	lines := bill(span(0, 1), ledger.Grouping{Provider: true}, worker, running).Lines()
	nothing := use(0, 0)
	equal(t, lines, []ledger.Line{{
		Group: ledger.Group{Provider: "google"}, Hosts: 1, Rate: known(3), Booting: nothing, Busy: nothing, Idle: nothing, Total: nothing,
	}})
}

func TestNoPriceIsNotFree(t *testing.T) {
	equal(t, bill(span(0, 14), ledger.Grouping{}, running, unpriced).Total(), ledger.Line{
		Hosts: 2, Rate: ledger.Money{AtLeast: 3}, Booting: use(0, 0), Busy: use(1, 3), UnpricedHours: 2,
		Idle: ledger.Use{Hours: 5, Money: ledger.Money{AtLeast: 9}}, Total: ledger.Use{Hours: 6, Money: ledger.Money{AtLeast: 12}},
	})
	free := unpriced
	free.Price = new(0.0)
	equal(t, bill(span(0, 14), ledger.Grouping{}, free).Total().Total, use(2, 0))
}

func TestALargeFleetsMonthDoesNotOverflow(t *testing.T) {
	month := ledger.Month(at(0))
	b := ledger.NewBill(month, ledger.Grouping{})
	for range 100_000 {
		b.Add(ledger.Stint{Price: new(0.5), Span: month})
	}
	equal(t, b.Total().Total, use(74_400_000, 37_200_000))
}
