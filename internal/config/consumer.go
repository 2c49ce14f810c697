package config

import (
	"slices"
	"strings"
)

// Consumer is who holds hosts, in the terms of a policy.
type Consumer struct {
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId"`
	Account    string `json:"account"`
}

// Share says which of the policy's allowances a consumer draws on, if any. A
// field of the share is empty unless each of its names has its own allowance.
func (p *Policy) Share(c Consumer) (share Consumer, covered bool) {
	account, covered := p.Accounts.account(c.Account)
	share = Consumer{p.Providers.share(c.Provider), p.Templates.share(c.TemplateID), account}
	return share, covered && p.Providers.include(c.Provider) && p.Templates.include(c.TemplateID)
}

// account gives an account's share. Jobs may name their own accounts, so a name
// is the same in any letter case.
func (c Consumers) account(name string) (share string, covered bool) {
	for _, listed := range c.Names {
		if strings.EqualFold(listed, name) {
			return c.share(listed), true
		}
	}
	return strings.ToLower(c.share(name)), len(c.Names) == 0
}

// Label names one of the policy's allowances, as in "policy gpu for account cad".
func (p *Policy) Label(share Consumer) string {
	if share == (Consumer{}) {
		return "policy " + p.Name
	}
	return "policy " + p.Name + " for " + share.Names()
}

// Names gives the fields that are set, as in "provider aws and account cad".
func (c Consumer) Names() string {
	var parts []string
	for _, side := range [][2]string{{"provider ", c.Provider}, {"template ", c.TemplateID}, {"account ", c.Account}} {
		if side[1] != "" {
			parts = append(parts, side[0]+side[1])
		}
	}
	return strings.Join(parts, " and ")
}

func (c Consumers) include(name string) bool {
	return len(c.Names) == 0 || slices.Contains(c.Names, name)
}

func (c Consumers) share(name string) string {
	if c.Each {
		return name
	}
	return ""
}
