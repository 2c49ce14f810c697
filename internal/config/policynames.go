package config

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/templates"
)

// checkNames holds the names in a policy's Consumer against the real ones.
func (l *loader) checkNames(consumer object, p *Policy) {
	var templateIDs, providerNames []string
	for _, t := range l.Templates {
		templateIDs = append(templateIDs, t.ID)
	}
	for _, provider := range l.Providers {
		providerNames = append(providerNames, provider.Name)
	}
	// A name that is gone is harmless beside one that is limited.
	void := l.coversNothing(p)
	before := len(l.problems)
	at := consumer.eitherKey("templateName", "perTemplateName")
	for _, name := range at.unknownNames("template", p.Templates.Names, templateIDs) {
		at.noSuchName("template", name, templateIDs, void)
	}
	at = consumer.eitherKey("provider", "perProvider")
	for _, name := range at.unknownNames("provider", p.Providers.Names, providerNames) {
		at.noSuchName("provider", name, providerNames, void)
	}
	if void && len(l.problems) == before {
		consumer.errorf("none of its templates belongs to any of its providers, so the policy limits nothing")
	}
	l.checkAccounts(consumer.eitherKey("rcAccount", "perRcAccount"), p.Accounts.Names)
}

// coversNothing is false while a provider that the policy covers has no
// templates, since they may only have failed to be read.
func (l *loader) coversNothing(p *Policy) bool {
	unread := func(provider *Provider) bool {
		has := func(t *templates.Template) bool { return t.Provider == provider.Name }
		return p.Providers.include(provider.Name) && !slices.ContainsFunc(l.Templates, has)
	}
	return len(l.Templates) > 0 && !slices.ContainsFunc(l.Templates, p.covers) && !slices.ContainsFunc(l.Providers, unread)
}

func (l *loader) checkAccounts(at place, names []string) {
	known := l.namedAccounts()
	jobsNameAccounts := l.Scheduler.Kind == Script || l.QueuesAssumed ||
		slices.ContainsFunc(l.Phases(), func(c *Config) bool { return c.Accounts.ByUser || c.Accounts.PerProject })
	for _, name := range at.unknownNames("account", names, known) {
		misspelt := lenientjson.Nearest(name, known) != ""
		if misspelt || !jobsNameAccounts {
			alone := !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(known, name) })
			at.noSuchName("account", name, known, misspelt && alone && !jobsNameAccounts)
		}
	}
}

// namedAccounts are the accounts that the files give at any time.
func (c *Config) namedAccounts() []string {
	accounts := []string{DefaultAccount}
	for _, phase := range c.Phases() {
		for i := range phase.Queues {
			accounts = append(accounts, phase.Queues[i].Account)
		}
		for _, a := range phase.Applications {
			accounts = append(accounts, a.Account)
		}
	}
	for _, t := range c.Templates {
		accounts = append(accounts, t.Idling.Account)
	}
	return slices.DeleteFunc(accounts, func(name string) bool { return name == "" })
}

// unknownNames refuses the names that can only be mistakes, and gives the others that are not known.
func (p place) unknownNames(kind string, names, known []string) (unknown []string) {
	meant := append(slices.Clip(known), all)
	for _, name := range names {
		alike := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		looksLike := slices.IndexFunc(meant, func(k string) bool { return strings.EqualFold(k, bareName(name)) })
		switch {
		case len(known) == 0 || lenientjson.Placeholder(name) != "": // the fault has been reported
		case slices.Contains(known, name):
		case alike >= 0:
			p.errorf("the %s %.60q differs from %q only in letter case; write %[3]q", kind, name, known[alike])
		case looksLike >= 0:
			p.errorf("the %s %+.60q only looks like %q; write that", kind, name, meant[looksLike])
		case strings.ContainsAny(name, ",;|*?$"):
			p.errorf(`%.60q is not one name; list each %s in full, as in ["a", "b"], or write "all"`, name, kind)
		default:
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// bareName is a name in plain letters, without the punctuation or invisible marks around it.
func bareName(name string) string {
	return strings.TrimFunc(norm.NFKC.String(name), func(r rune) bool { return unicode.In(r, unicode.P, unicode.Cf) })
}

// noSuchName is an error if the policy is left with nothing to limit.
func (p place) noSuchName(kind, name string, known []string, void bool) {
	advice := didYouMean(name, known)
	if void {
		p.errorf("there is no %s %.60q, so the policy limits nothing; %s", kind, name, cmp.Or(advice, "mend the name, or remove the policy"))
		return
	}
	p.lenient().warnf("there is no %s %.60q; %s", kind, name, cmp.Or(advice, "the policy does not limit it"))
}

// eitherKey is the place of the second key if the object has it, or else of the first.
func (o object) eitherKey(first, second string) place {
	if o.node.Get(second) != nil {
		return o.key(second)
	}
	return o.key(first)
}
