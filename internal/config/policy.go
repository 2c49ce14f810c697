package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
)

// policyEntry is one policy in policy_config.json.
type policyEntry struct {
	Name     string
	Consumer struct {
		Accounts     []string `json:"rcAccount"`
		Templates    []string `json:"templateName"`
		Providers    []string `json:"provider"`
		PerAccounts  []string `json:"perRcAccount"`
		PerTemplates []string `json:"perTemplateName"`
		PerProviders []string `json:"perProvider"`
	}
	MaxNumber, StepValue *lenientjson.Value
	Budget               Budget
}

func (l *loader) readPolicies(path string) {
	root, ok := l.in(path).readObject()
	if !ok {
		return
	}
	var file struct {
		Policies                             []*lenientjson.Value
		UserDefinedScriptPath, Optimizations *lenientjson.Value
	}
	root.decode(&file)
	l.PolicyScript = root.scalar("UserDefinedScriptPath").filled().program("it is ignored until a reload finds it")
	if file.Optimizations != nil {
		root.Warnf("Optimizations", "Optimizations has no effect: a template's priority and price choose among templates")
	}
	seen := map[string]int{}
	for _, o := range root.entries(file.Policies, "policy", "Name") {
		// A policy with a repeated name is kept, since dropping it would lift a limit.
		if p := l.readPolicy(o); seen[p.Name] != 0 {
			o.Errorf("Name", "the policy on line %d has the same Name; rename one", seen[p.Name])
		} else if o.identifies("Name", p.Name, seen) {
			l.Policies = append(l.Policies, p)
		}
	}
}

func (l *loader) readPolicy(o object) Policy {
	var entry policyEntry
	o.decode(&entry)
	consumer, c := o, entry.Consumer
	consumer.node = o.node.Get("Consumer")
	p := Policy{
		Name:      entry.Name,
		Budget:    entry.Budget,
		Accounts:  consumer.consumers("rcAccount", c.Accounts, "perRcAccount", c.PerAccounts),
		Templates: consumer.consumers("templateName", c.Templates, "perTemplateName", c.PerTemplates),
		Providers: consumer.consumers("provider", c.Providers, "perProvider", c.PerProviders),
	}
	var templateIDs, providerNames []string
	for _, t := range l.Templates {
		templateIDs = append(templateIDs, t.ID)
	}
	for _, provider := range l.Providers {
		providerNames = append(providerNames, provider.Name)
	}
	o.key("Consumer").warnOfUnknownNames("template", p.Templates.Names, templateIDs)
	o.key("Consumer").warnOfUnknownNames("provider", p.Providers.Names, providerNames)

	l.checkBudget(o, p)

	most, step := o.scalar("MaxNumber"), o.scalar("StepValue")
	switch {
	case !most.set() && !step.set() && !p.Budget.Set():
		o.warnf("there is no MaxNumber, StepValue or Budget, so the policy limits nothing")
	case !most.set() && o.node.Get(most.key) != nil:
		most.warnf("MaxNumber is empty, so it caps nothing")
	}
	if n := most.filled().number(0, maxCount, -1); n >= 0 {
		p.MaxNumber = &n
	}
	step = step.filled()
	if step.set() {
		hosts, minutes := step.cut()
		if !hosts.set() {
			step.errorf(`StepValue is %.60q; write hosts and minutes, as in "5:10"`, step.value)
		}
		p.StepHosts, p.StepTime = hosts.number(1, maxCount, 1), minutes.period(time.Minute, 10*time.Minute)
	}
	return p
}

// consumers reads one side of a Consumer, from its shared key or its "per" key.
func (o object) consumers(sharedKey string, shared []string, eachKey string, each []string) Consumers {
	blank := func(name string) bool { return name == "" }
	shared, each = slices.DeleteFunc(shared, blank), slices.DeleteFunc(each, blank)
	c := Consumers{Names: shared}
	if len(each) > 0 {
		if len(shared) > 0 && !containsFold(shared, all) {
			o.Errorf(eachKey, "%s and %s are both set; keep the first for one limit that the names share, or the second for a limit each", sharedKey, eachKey)
		}
		c = Consumers{Names: each, Each: true}
	}
	if len(c.Names) == 0 || containsFold(c.Names, all) {
		c.Names = nil
	}
	return c
}

func (p place) warnOfUnknownNames(kind string, names, known []string) {
	for _, name := range names {
		// If no name is known, another file is at fault and has been reported.
		if len(known) > 0 && !slices.Contains(known, name) {
			p.warnf("there is no %s %.60q; %s", kind, name, cmp.Or(didYouMean(name, known), "the policy does not limit it"))
		}
	}
}
