package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/providers"
)

// warningShare is how much of a budget may be used before a warning.
const warningShare = 0.8

// allowance is one share of one policy's budget.
type allowance struct {
	policy *config.Policy
	share  Consumer
}

// reviewBudgets warns of budgets that are nearly used, drains the hosts of
// those that are, and calls that off when a new period or a reload allows.
func (f *Fleet) reviewBudgets() {
	outlays := f.outlays()
	consumers := sortedConsumers(outlays)
	spent := map[*host]string{}
	for i := range f.cfg.Policies {
		p := &f.cfg.Policies[i]
		shares := map[Consumer]*Outlay{}
		for _, c := range consumers {
			if share, covered := p.Share(c); covered && p.Budget.Set() {
				shares[share] = cmp.Or(shares[share], &Outlay{})
				shares[share].Add(*outlays[c])
			}
		}
		for _, share := range sortedConsumers(shares) {
			f.enforce(allowance{p, share}, *shares[share], spent)
		}
	}
	hosts := f.hosts
	if len(spent) == 0 {
		hosts = f.restless
	}
	for _, h := range hosts {
		switch reason, over := spent[h]; {
		case over && !f.spared(h):
			f.drain(h, OverBudget, reason)
		case h.State == Draining && h.Cause == OverBudget:
			f.reopen(h)
		}
	}
}

// enforce adds to spent the hosts that an allowance can no longer pay for.
func (f *Fleet) enforce(a allowance, o Outlay, spent map[*host]string) {
	b, label := a.policy.Budget, a.policy.Label(a.share)
	for _, term := range []struct {
		name   string
		limit  *float64
		used   float64
		period ledger.Span
	}{
		{"today", b.PerDay, o.Today, ledger.Day(f.now)},
		{"this month", b.PerMonth, o.ThisMonth, ledger.Month(f.now)},
	} {
		if term.limit == nil {
			continue
		}
		use := fmt.Sprintf("%s has spent %.2f of its %.2f for %s", label, term.used, *term.limit, term.name)
		f.remind(term.period.To)
		next := *term.limit
		switch {
		case term.used >= *term.limit:
			f.warn("BudgetSpent", label+term.name, *term.limit, term.period.To, use+"; nothing more is bought, and its hosts drain")
			for _, h := range f.covered(a) {
				spent[h] = fmt.Sprintf("is over the budget of %s for %s", label, term.name)
			}
			continue
		case term.used >= warningShare**term.limit:
			f.warn("BudgetWarning", label+term.name, *term.limit, term.period.To, use)
		default:
			next *= warningShare
		}
		if hours := (next - term.used) / o.Rate; hours < term.period.Length().Hours() {
			f.remind(f.now.Add(time.Duration(hours*float64(time.Hour)) + time.Millisecond))
		}
	}
	if b.PerHour == nil || o.Rate == 0 {
		return
	}
	if o.Rate >= warningShare**b.PerHour {
		f.warn("BudgetWarning", label, *b.PerHour, ledger.Day(f.now).To,
			fmt.Sprintf("%s is spending %.2f of its %.2f an hour", label, o.Rate, *b.PerHour))
	}
	f.shed(a, *b.PerHour, spent)
}

// shed keeps the hosts that a ceiling pays for: busy ones first, and then the oldest.
func (f *Fleet) shed(a allowance, ceiling float64, spent map[*host]string) {
	left := ceiling * (1 + 1e-9)
	hosts := f.covered(a)
	for _, busy := range []bool{true, false} {
		for _, h := range hosts {
			if h.Price == nil || h.busy() != busy || (h.State == Draining && h.Cause != OverBudget) {
				continue
			}
			if *h.Price <= left {
				left -= *h.Price
			} else {
				spent[h] = fmt.Sprintf("is over the ceiling of %.2f an hour in %s", ceiling, a.policy.Label(a.share))
			}
		}
	}
}

// covered are the hosts that draw on an allowance, and can still be drained.
func (f *Fleet) covered(a allowance) (hosts []*host) {
	for _, h := range f.hosts {
		if share, covered := a.policy.Share(h.consumer()); covered && share == a.share && h.live() && h.State != Returning {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// warn publishes a message about a limit once in its period, restarts or not.
func (f *Fleet) warn(code, subject string, limit float64, until time.Time, message string) {
	key := fmt.Sprint(code, " ", subject, " ", limit)
	if f.now.Before(f.control.Warned[key]) {
		return
	}
	warned := map[string]time.Time{key: until}
	for other, until := range f.control.Warned {
		if f.now.Before(until) {
			warned[other] = until
		}
	}
	f.control.Warned, f.journal.control = warned, true
	f.record(SourceDaemon, "", &providers.Error{Class: ClassBudget, Code: code, Message: message}, time.Time{})
}

func sortedConsumers[V any](m map[Consumer]V) []Consumer {
	return slices.SortedFunc(maps.Keys(m), func(a, b Consumer) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.TemplateID, b.TemplateID), cmp.Compare(a.Account, b.Account))
	})
}
