package fleet

import (
	"fmt"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/core/fleet/money"
	"github.com/ebroker-project/ebroker/providers"
)

// reviewBudgets warns of budgets that are nearly used, drains the hosts of
// those that are, and calls that off when a new period or a reload allows.
func (f *Fleet) reviewBudgets() {
	outlays := f.outlays()
	unpaid := map[*host]string{}
	for i := range f.cfg.Policies {
		if p := &f.cfg.Policies[i]; p.Budget.Set() {
			shares := outlays.Shares(p)
			for _, share := range money.Consumers(shares) {
				f.enforce(p, share, shares[share], unpaid)
			}
		}
	}
	hosts := f.hosts.all
	if len(unpaid) == 0 {
		hosts = f.hosts.active
	}
	for _, h := range hosts {
		switch reason, over := unpaid[h]; {
		case over && !f.spared(h):
			f.drain(h, OverBudget, reason)
		case h.drainEndsBy(byBudget):
			f.reopen(h)
		}
	}
}

// enforce adds to unpaid the hosts that one allowance can no longer pay for, each with its reason.
func (f *Fleet) enforce(p *config.Policy, share Consumer, o money.Outlay, unpaid map[*host]string) {
	label := p.Label(share)
	verdict := money.Judge(p.Budget, label, o, f.now)
	for _, w := range verdict.Warnings {
		if f.control.noteWarning(w, f.now) {
			f.Report("", &providers.Error{Class: faults.ClassBudget, Code: w.Code, Message: w.Message})
		}
	}
	for _, t := range verdict.Changes {
		f.remindAt(t)
	}
	if verdict.Spent != "" {
		for _, h := range covered(f.hosts.all, p, share) {
			unpaid[h] = fmt.Sprintf("is over the budget of %s for %s", label, verdict.Spent)
		}
	}
	if ceiling := p.Budget.PerHour; ceiling != nil && o.Rate > 0 {
		for _, h := range overCeiling(covered(f.hosts.all, p, share), *ceiling) {
			unpaid[h] = fmt.Sprintf("is over the ceiling of %.2f an hour in %s", *ceiling, label)
		}
	}
}

// overCeiling gives the hosts that are left when a ceiling has paid for the
// busy ones first, and then for the oldest.
func overCeiling(hosts []*host, ceiling float64) (over []*host) {
	left := ceiling * (1 + 1e-9)
	for _, busy := range []bool{true, false} {
		for _, h := range hosts {
			if h.Price == nil || h.busy() != busy || (h.State == Draining && h.Cause != OverBudget) {
				continue
			}
			if *h.Price <= left {
				left -= *h.Price
			} else {
				over = append(over, h)
			}
		}
	}
	return over
}

// covered are the hosts that draw on an allowance, and can still be drained.
func covered(all []*host, p *config.Policy, share Consumer) (hosts []*host) {
	for _, h := range all {
		if own, ok := p.Share(h.Consumer()); ok && own == share && h.live() && h.State != Returning {
			hosts = append(hosts, h)
		}
	}
	return hosts
}
