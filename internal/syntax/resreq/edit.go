package resreq

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Sections is a simple requirement, as written, that is to be added to.
type Sections struct {
	// selects are the conditions, and others the remaining sections, in their order.
	selects []string
	others  []section
}

// Split reads a requirement that is neither compound nor alternative.
func Split(text string) (*Sections, error) {
	if len(text) > maxLength {
		return nil, errors.New("the requirement is too long")
	}
	if strings.Contains(text, "{") {
		return nil, errors.New("it is compound or alternative")
	}
	all := &Sections{}
	for text != "" {
		s, err := cutSection(text)
		if err != nil {
			return nil, err
		}
		all.Require(s.before)
		switch strings.ToLower(s.name) {
		case "select":
			all.Require(s.body)
		case "rusage", "span", "same", "order", "affinity", "cu":
			all.others = append(all.others, s)
		default:
			return nil, errors.New("it has an unknown section, " + clip(s.name) + "[]")
		}
		text = s.after
	}
	return all, check(all.Select())
}

// Require adds a condition, which may be blank.
func (all *Sections) Require(condition string) {
	condition = strings.TrimSpace(condition)
	if condition != "" {
		all.selects = append(all.selects, condition)
	}
}

// Select joins the conditions.
func (all *Sections) Select() string {
	terms := slices.Clone(all.selects)
	for i, term := range terms {
		if len(terms) > 1 && strings.Contains(term, "||") {
			terms[i] = "(" + term + ")"
		}
	}
	return strings.Join(terms, " && ")
}

var termName = regexp.MustCompile(`(?:^|[:,|])[\s!-]*([A-Za-z_]\w*)`)

// Names gives the resources in some of rusage[], order[] and same[].
func (all *Sections) Names(sections ...string) (names []string) {
	for _, s := range all.others {
		if !slices.Contains(sections, strings.ToLower(s.name)) {
			continue
		}
		for _, m := range termName.FindAllStringSubmatch(s.body, -1) {
			if !slices.Contains([]string{"duration", "decay", "threshold"}, strings.ToLower(m[1])) {
				names = append(names, m[1])
			}
		}
	}
	return names
}

// OrderFirst puts a term at the head of order[], unless that has its resource
// already. Where there is no order[], the usual terms follow it.
func (all *Sections) OrderFirst(term string) (changed bool) {
	i := slices.IndexFunc(all.others, func(s section) bool { return strings.EqualFold(s.name, "order") })
	if i < 0 {
		all.others = append(all.others, section{name: "order", body: term + ":r15s:pg"})
		return true
	}
	order := &all.others[i]
	if strings.Contains(order.body, strings.TrimPrefix(term, "-")) {
		return false
	}
	// A leading "!" has the hosts sorted anew for each job, and must stay in front.
	body, each := strings.CutPrefix(strings.TrimSpace(order.body), "!")
	order.body = strings.TrimSuffix(term+":"+body, ":")
	if each {
		order.body = "!" + order.body
	}
	return true
}

// String has one select[], and has it first, as LSF's strict syntax wants.
func (all *Sections) String() string {
	var words []string
	if len(all.selects) > 0 {
		words = append(words, "select["+all.Select()+"]")
	}
	for _, s := range all.others {
		words = append(words, s.name+"["+s.body+"]")
	}
	return strings.Join(words, " ")
}
