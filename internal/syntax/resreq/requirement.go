// Package resreq reads LSF's resource requirements, and finds the templates
// that satisfy them.
package resreq

import (
	"errors"
	"fmt"
	"strings"
)

// Requirement is a simple one: what some slots ask of their hosts.
type Requirement struct {
	// Select is the expression for [Index.Select]. It may be empty.
	Select string

	// Mem and Tmp are in MB. GPUs is ngpus_physical.
	Mem, Tmp, GPUs Usage
	// Other is the rest of rusage[], such as licences, in the order written.
	Other []Usage

	Span Span
	// Same names the attributes, joined by ":", that the job's hosts share.
	Same     string
	Affinity Affinity
}

// parseSimple reads a requirement such as "select[aws] rusage[mem=4G] span[hosts=1]".
// It gives one for each alternative of its rusage[]. Text outside any section is a
// select[] expression, and several are ANDed. order[] and cu[] do not bear on what
// is bought, and are skipped.
func parseSimple(text string) ([]Requirement, error) {
	r := reader{usages: make([]Requirement, 1)}
	for rest := text; rest != ""; {
		s, err := cutSection(rest)
		if err != nil {
			return nil, fmt.Errorf("requirement %q: %w", clip(text), err)
		}
		if err := r.section(s); err != nil {
			return nil, err
		}
		rest = s.after
	}
	selection := strings.Join(r.selects, ") && (")
	if len(r.selects) > 1 {
		selection = "(" + selection + ")"
		// The parentheses may have taken it over a limit.
		if err := check(selection); err != nil {
			return nil, err
		}
	}
	for i := range r.usages {
		u := &r.usages[i]
		u.Select, u.Span, u.Same, u.Affinity = selection, r.span, strings.Join(r.sames, ":"), r.affinity
	}
	return r.usages, nil
}

// And joins two select[] expressions, either of which may be empty.
func And(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return "(" + a + ") && (" + b + ")"
}

// section is the text "before name[body] after".
type section struct{ before, name, body, after string }

// cutSection finds the first section. If there is none, all is before.
func cutSection(s string) (section, error) {
	depth, open := 0, 0
	for i := 0; i < len(s); i++ {
		switch b := s[i]; {
		case b == '\'' || b == '"':
			n := strings.IndexByte(s[i+1:], b)
			if n < 0 {
				return section{}, errors.New("a quote is not closed")
			}
			i += n + 1
		case b == '[':
			depth++
			if depth == 1 {
				open = i
			}
		case b == ']' && depth == 0:
			return section{}, errors.New(`a "]" has no "["`)
		case b == ']':
			depth--
			if depth == 0 {
				head := strings.TrimSpace(s[:open])
				name := len(head)
				for name > 0 && wordByte[head[name-1]] {
					name--
				}
				return section{head[:name], head[name:], s[open+1 : i], s[i+1:]}, nil
			}
		}
	}
	if depth > 0 {
		return section{}, errors.New(`a "[" is not closed`)
	}
	return section{before: s, name: "select"}, nil
}

type reader struct {
	// usages are the alternatives of rusage[].
	usages         []Requirement
	selects, sames []string
	span           Span
	affinity       Affinity
}

func (r *reader) section(s section) error {
	err := r.addSelect(s.before)
	if err != nil {
		return err
	}
	switch strings.ToLower(s.name) {
	case "select":
		return r.addSelect(s.body)
	case "rusage":
		err = r.rusage(s.body)
	case "span":
		err = r.span.read(s.body)
	case "same":
		err = r.same(s.body)
	case "affinity":
		r.affinity, err = readAffinity(s.body)
	case "order", "cu":
	default:
		err = errors.New("unknown section; expected select, rusage, span, same, order, affinity or cu")
	}
	if err != nil {
		return fmt.Errorf("%s[%s]: %w", clip(s.name), clip(s.body), err)
	}
	return nil
}

func (r *reader) addSelect(expr string) error {
	expr = strings.TrimSpace(expr)
	if expr == "" {
		return nil
	}
	r.selects = append(r.selects, expr)
	return check(expr)
}

func check(expr string) error {
	m := matchers.Get().(*matcher)
	defer matchers.Put(m)
	_, err := m.parse(expr)
	return err
}

func (r *reader) same(body string) error {
	for term := range terms(body) {
		if !isName(term) {
			return fmt.Errorf("%q is not the name of a resource", clip(term))
		}
		r.sames = append(r.sames, term)
	}
	return nil
}
