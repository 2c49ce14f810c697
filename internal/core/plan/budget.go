package plan

import (
	"fmt"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/ledger"
)

// commitment is how long a budget must be able to pay for all of its hosts
// before another is bought. Without it, the last of a budget would buy any
// number of hosts, only to drain them as they joined.
const commitment = time.Hour

// budget gives the charges of one share of a policy's budget, for a host whose price is 1.
func (l *limits) budget(key policyKey) []charge {
	p := &l.tables.cfg.Policies[key.policy]
	charges, known := l.budgets[key]
	if known || !p.Budget.Set() {
		return charges
	}
	o := l.outlay(key)
	if ceiling := p.Budget.PerHour; ceiling != nil {
		charges = append(charges, charge{&limit{left: *ceiling - o.Rate, reached: func() string {
			return fmt.Sprintf("would pass the budget of %.2f an hour in %s", *ceiling, p.Label(key.Consumer))
		}}, 1})
	}
	add := func(amount *float64, spent float64, period ledger.Span, name string) {
		if amount == nil {
			return
		}
		hours := commitment.Hours()
		charges = append(charges, charge{&limit{left: *amount - spent - hours*o.Rate, eases: period.To, reached: func() string {
			return fmt.Sprintf("would pass the budget of %.2f for %s in %s, of which %.2f is spent", *amount, name, p.Label(key.Consumer), spent)
		}}, hours})
	}
	add(p.Budget.PerDay, o.Today, ledger.Day(l.now), "today")
	add(p.Budget.PerMonth, o.ThisMonth, ledger.Month(l.now), "this month")
	l.budgets[key] = charges
	return charges
}

func (l *limits) outlay(key policyKey) (sum fleet.Outlay) {
	for consumer, o := range l.stock.Outlays {
		if share, covered := l.tables.cfg.Policies[key.policy].Share(consumer); covered && share == key.Consumer {
			sum.Add(*o)
		}
	}
	return sum
}

// Outlays gives, for each policy in the order configured, what each of its
// shares spends. A policy with no budget, or no spending, has none.
func (p *Plan) Outlays() []map[fleet.Consumer]fleet.Outlay {
	all := make([]map[fleet.Consumer]fleet.Outlay, len(p.tables.cfg.Policies))
	for i := range all {
		all[i] = map[fleet.Consumer]fleet.Outlay{}
		policy := &p.tables.cfg.Policies[i]
		for consumer, o := range p.stock.Outlays {
			if share, covered := policy.Share(consumer); covered && policy.Budget.Set() {
				sum := all[i][share]
				sum.Add(*o)
				all[i][share] = sum
			}
		}
	}
	return all
}
