package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
)

// policyLevel is one kind of object in the policy file.
type policyLevel struct {
	name string
	keys []string
	// filled are the keys that must have a value if they are there.
	filled []string
	// hasRemarks says that a key which we do not know may be a remark.
	hasRemarks bool
}

var (
	fileLevel = policyLevel{
		name: "the file's outer object", keys: []string{"Policies", "UserDefinedScriptPath", "Optimizations"},
		filled: []string{"Policies", "UserDefinedScriptPath"}, hasRemarks: true,
	}
	entryLevel = policyLevel{
		name: "a policy", keys: []string{"Name", "Consumer", "MaxNumber", "StepValue", "Budget"},
		filled: []string{"MaxNumber", "StepValue", "Budget"}, hasRemarks: true,
	}
	consumerLevel = policyLevel{
		name: "a policy's Consumer", keys: []string{"rcAccount", "templateName", "provider", "perRcAccount", "perTemplateName", "perProvider"},
	}
	budgetKeys  = []string{"PerHour", "PerDay", "PerMonth"}
	budgetLevel = policyLevel{name: "a policy's Budget", keys: budgetKeys, filled: budgetKeys}

	policyLevels = []policyLevel{fileLevel, entryLevel, consumerLevel, budgetLevel}
)

// checkKeys reports the keys that are empty, and reports and drops those that
// the level does not have.
func (o object) checkKeys(level policyLevel) {
	if o.node == nil {
		return
	}
	var known []lenientjson.Member
	for _, m := range o.node.Members {
		at := o.on(m.Line)
		switch {
		case containsFold(level.keys, m.Key):
			known = append(known, m)
			if containsFold(level.filled, m.Key) && isEmpty(m.Value) {
				at.errorf("%s is empty, so it limits nothing; give it a value, or remove it", m.Key)
			}
		case remarkKey.MatchString(m.Key) || (level.hasRemarks && isRemark(m)):
			at.lenient().unknown(m.Key, nil)
		default:
			at.refuseKey(m.Key, level)
		}
	}
	o.node.Members = known
}

func (p place) refuseKey(key string, level policyLevel) {
	for _, other := range policyLevels {
		if containsFold(other.keys, key) {
			p.errorf("%s belongs in %s, and limits nothing here", key, other.name)
			return
		}
	}
	p.errorf("unknown key %.60q; %s", key, cmp.Or(didYouMean(key, level.keys), "the keys here are "+strings.Join(level.keys, ", ")))
}

func isEmpty(v *lenientjson.Value) bool {
	return v.Kind != lenientjson.Array && len(v.Members) == 0 && textOf(v) == ""
}

var (
	remarkKey = regexp.MustCompile(`(?i)^[\W_]*(comments?|description|notes?|schema|version)?\d*$`)
	// words is text that is no amount and no path.
	words = regexp.MustCompile(`^\pL`)
)

// isRemark reports whether a member holds only words, under a key that is like none of ours.
func isRemark(m lenientjson.Member) bool {
	text, key := textOf(m.Value), strings.ToLower(m.Key)
	if m.Value.Kind != lenientjson.String || !words.MatchString(text) {
		return false
	}
	overlaps := func(known string) bool {
		known = strings.ToLower(known)
		return strings.Contains(known, key) || strings.Contains(key, known)
	}
	return !slices.ContainsFunc(policyLevels, func(level policyLevel) bool {
		return lenientjson.Nearest(key, level.keys) != "" || slices.ContainsFunc(level.keys, overlaps)
	})
}
