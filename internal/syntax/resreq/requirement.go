// Package resreq reads LSF's resource requirements, and finds the templates
// that satisfy them.
package resreq

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Requirement is what a job asks of its hosts.
type Requirement struct {
	// Select is the expression for [Index.Select]. It may be empty.
	Select string

	// Mem and Tmp are in MB. GPUs is ngpus_physical.
	Mem, Tmp, GPUs Usage
	// Other is the rest of rusage[], such as licences, in the order written.
	Other []Usage

	// OneHost is span[hosts=1], and PTile the slots on each host, or 0.
	OneHost bool
	PTile   int
	// Same names the attributes, joined by ":", that the job's hosts share.
	Same string
}

// Parse reads a requirement such as "select[aws] rusage[mem=4G] span[hosts=1]".
// Text outside any section is a select[] expression, and several are ANDed.
// order[], affinity[] and cu[] do not bear on what is bought, and are skipped.
func Parse(text string) (Requirement, error) {
	if len(text) > maxLength {
		return Requirement{}, fmt.Errorf("the requirement is %d bytes long, and the limit is %d", len(text), maxLength)
	}
	var r reader
	for rest := text; rest != ""; {
		s, err := cutSection(rest)
		if err != nil {
			return Requirement{}, fmt.Errorf("requirement %q: %w", clip(text), err)
		}
		if err := r.section(s); err != nil {
			return Requirement{}, err
		}
		rest = s.after
	}
	r.Same = strings.Join(r.sames, ":")
	r.Select = strings.Join(r.selects, ") && (")
	if len(r.selects) > 1 {
		r.Select = "(" + r.Select + ")"
		// The parentheses may have taken it over a limit.
		if err := check(r.Select); err != nil {
			return Requirement{}, err
		}
	}
	return r.Requirement, nil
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
		case b == '{' && depth == 0:
			return section{}, bracesError(s)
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

func bracesError(s string) error {
	if _, after, _ := strings.Cut(s, "}"); strings.HasPrefix(strings.TrimSpace(after), "||") {
		return errors.New("alternative requirements ({...} || {...}) are not supported; join the alternatives with || in one select[]")
	}
	return errors.New("compound requirements (N*{...} + {...}) are not supported; ask for one kind of host")
}

type reader struct {
	Requirement
	selects, sames []string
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
		err = r.span(s.body)
	case "same":
		err = r.same(s.body)
	case "order", "affinity", "cu":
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

func (r *reader) span(body string) error {
	for term := range terms(body) {
		key, val := cutTerm(term)
		switch key {
		case "hosts":
			if val != "1" && val != "-1" {
				return errors.New("hosts must be 1 or -1")
			}
			r.OneHost = val == "1"
		case "ptile":
			n, err := strconv.ParseInt(val, 10, 32)
			if err != nil || n < 1 {
				return errors.New("ptile must be a number of slots, the same for every type of host")
			}
			r.PTile = int(n)
		case "block", "stripe", "gtile":
		default:
			return fmt.Errorf("unknown key %q; expected hosts or ptile", clip(key))
		}
	}
	if r.OneHost && r.PTile > 0 {
		return errors.New("hosts=1 and ptile contradict each other")
	}
	return nil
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
