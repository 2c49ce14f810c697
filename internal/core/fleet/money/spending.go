// Package money works out what hosts cost, and holds that against budgets.
// Every figure of spending that the daemon acts on or shows is summed here. It
// is pure.
package money

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

// Spending is what a consumer's ended stints have cost, in the latest day and
// month in which one ended. It spares budgets from reading the ledger.
type Spending struct {
	config.Consumer
	Day   Amount `json:"day"`
	Month Amount `json:"month"`
}

// Key is unique among spendings.
func (s *Spending) Key() string { return s.Provider + "\x1f" + s.TemplateID + "\x1f" + s.Account }

// Amount is money spent in the period that began at Since.
type Amount struct {
	Since time.Time `json:"since"`
	Spent float64   `json:"spent"`
}

// in is 0 for a period that began after the amount's.
func (a Amount) in(period ledger.Span) float64 {
	if a.Since.Before(period.From) {
		return 0
	}
	return a.Spent
}

func (a Amount) plus(s ledger.Stint, period ledger.Span) Amount {
	return Amount{period.From, a.in(period) + cost(*s.Price, s.Span, period)}
}

// cost is what a rate per hour comes to over the part of a span that lies in a period.
func cost(rate float64, span, period ledger.Span) float64 {
	return rate * span.Within(period).Length().Hours()
}

// Spent is every consumer's spending. It is never changed.
type Spent map[config.Consumer]Spending

// Book keeps the spending up to date as stints end. It is not safe for concurrent use.
type Book struct {
	spent Spent
	// shared says that spent has been handed out, and must be copied before a change.
	shared  bool
	stints  []ledger.Stint
	changed map[config.Consumer]bool
}

// NewBook takes up the stored spending.
func NewBook(stored []Spending) *Book {
	b := &Book{spent: Spent{}, changed: map[config.Consumer]bool{}}
	for _, s := range stored {
		b.spent[s.Consumer] = s
	}
	return b
}

// Enter takes a stint that has just ended.
func (b *Book) Enter(stint ledger.Stint) {
	if stint.Length() == 0 {
		return
	}
	b.stints = append(b.stints, stint)
	if stint.Price == nil {
		return
	}
	if b.shared {
		b.spent, b.shared = maps.Clone(b.spent), false
	}
	c := config.Consumer{Provider: stint.Provider, TemplateID: stint.TemplateID, Account: stint.Account}
	before := b.spent[c]
	b.spent[c] = Spending{c, before.Day.plus(stint, ledger.Day(stint.To)), before.Month.plus(stint, ledger.Month(stint.To))}
	b.changed[c] = true
}

// Spent gives the spending so far.
func (b *Book) Spent() Spent {
	b.shared = true
	return b.spent
}

// Flush gives the stints that have been entered since it was last called, and
// the spending that they changed.
func (b *Book) Flush() (stints []ledger.Stint, changed []Spending) {
	if b.stints == nil {
		return nil, nil
	}
	for _, c := range Consumers(b.changed) {
		changed = append(changed, b.spent[c])
	}
	stints, b.stints = b.stints, nil
	clear(b.changed)
	return stints, changed
}

// Consumers gives a map's keys in order, so that no sum or message depends on chance.
func Consumers[V any](m map[config.Consumer]V) []config.Consumer {
	return slices.SortedFunc(maps.Keys(m), func(a, b config.Consumer) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.TemplateID, b.TemplateID), cmp.Compare(a.Account, b.Account))
	})
}
