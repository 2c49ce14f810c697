package config

import (
	"path/filepath"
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

// readPolicies reads the file beside hostProviders.json. Whatever could lift a
// limit there is an error.
func (l *loader) readPolicies() {
	beside := l.providersPath()
	if beside == "" {
		return
	}
	path := filepath.Join(filepath.Dir(beside), policyFile)
	l.refuseStrayPolicies(path)
	root, ok := l.in(path).strict().readObject()
	if !ok {
		return
	}
	before := len(l.problems)
	root.checkKeys(fileLevel)
	var file struct{ Policies, UserDefinedScriptPath, Optimizations *lenientjson.Value }
	root.decode(&file)
	l.readPolicyScript(root.scalar("UserDefinedScriptPath"))
	entries := itemsOf(file.Policies)
	switch {
	case file.Optimizations != nil:
		root.key("Optimizations").lenient().warnf("Optimizations has no effect: a template's priority and price choose among templates")
	case len(entries) > 0 || l.PolicyScript != "" || l.problems[before:].HasErrors():
	case file.Policies == nil:
		root.errorf("the file has no Policies and no UserDefinedScriptPath, so it limits nothing; add one, or remove the file")
	default:
		root.key("Policies").lenient().warnf("the list of Policies is empty, so the file limits nothing")
	}
	seen := map[string]int{}
	for _, o := range root.entries(entries, "policy", "Name") {
		// A policy with a repeated name is kept, since dropping it would lift a limit.
		if p := l.readPolicy(o); seen[p.Name] != 0 {
			o.Errorf("Name", "the policy on line %d has the same Name; rename one", seen[p.Name])
		} else if o.identifies("Name", p.Name, seen) {
			l.Policies = append(l.Policies, p)
		}
	}
}

// itemsOf takes a lone value for a list of one, and keeps a list's nulls.
func itemsOf(v *lenientjson.Value) []*lenientjson.Value {
	switch {
	case v == nil || isEmpty(v):
		return nil
	case v.Kind == lenientjson.Array:
		return v.Items
	}
	return []*lenientjson.Value{v}
}

// readPolicyScript keeps a script that cannot be run. Each run then fails, which allows nothing.
func (l *loader) readPolicyScript(s setting) {
	l.PolicyScript = s.path()
	if s.filled().set() {
		s.place = s.lenient()
		s.runs(l.PolicyScript, "no host is bought for a job until it can")
	}
}

func (l *loader) readPolicy(o object) Policy {
	before := len(l.problems)
	consumer := o.child("Consumer")
	o.checkKeys(entryLevel)
	consumer.checkKeys(consumerLevel)
	o.child("Budget").checkKeys(budgetLevel)
	var entry policyEntry
	o.decode(&entry)
	c := entry.Consumer
	p := Policy{
		Name:      entry.Name,
		Budget:    entry.Budget,
		Accounts:  consumer.consumers("rcAccount", c.Accounts, "perRcAccount", c.PerAccounts),
		Templates: consumer.consumers("templateName", c.Templates, "perTemplateName", c.PerTemplates),
		Providers: consumer.consumers("provider", c.Providers, "perProvider", c.PerProviders),
	}
	most, step := o.scalar("MaxNumber"), o.scalar("StepValue")
	if !most.set() && !step.set() && !p.Budget.Set() && !l.problems[before:].HasErrors() {
		o.errorf("there is no MaxNumber, StepValue or Budget, so the policy limits nothing; add one, or remove the policy")
	}
	l.checkNames(consumer, &p)
	l.checkBudget(o, p)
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
	o.refuseEmptyNames(sharedKey, shared)
	o.refuseEmptyNames(eachKey, each)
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

// refuseEmptyNames allows a list of nothing but blanks, which covers every name.
func (o object) refuseEmptyNames(key string, names []string) {
	if len(names) > 0 && slices.ContainsFunc(o.node.Get(key).Items, isEmpty) {
		o.Errorf(key, "%s has an empty name, which limits nothing; fill it in, or remove it", key)
	}
}
