package resreq

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// Usage is an amount that a job reserves. One that lessens with time is given
// at its peak, and one that is written twice at the larger.
type Usage struct {
	// Name is set in [Requirement.Other] only.
	Name   string
	Amount float64
	Per    Per
}

// Per says how often an amount is reserved.
type Per string

// The ways to reserve.
const (
	PerDefault Per = "" // as the cluster is configured
	PerTask    Per = "task"
	PerHost    Per = "host"
	PerJob     Per = "job"
)

// Whole is the amount rounded up.
func (u Usage) Whole() int { return int(math.Ceil(u.Amount)) }

// maxAmount keeps sums and products of amounts far from overflowing.
const maxAmount = 1 << 40

// maxOthers bounds the search for a resource that is written twice.
const maxOthers = 256

// rusage adds each of a section's alternatives to each of those read so far.
func (r *reader) rusage(body string) error {
	if len(r.usages)*(strings.Count(body, "||")+1) > maxWays {
		return errTooManyWays
	}
	var all []Requirement
	for _, before := range r.usages {
		for alternative := range strings.SplitSeq(body, "||") {
			next := before
			next.Other = slices.Clone(before.Other)
			if err := next.reserve(alternative); err != nil {
				return err
			}
			all = append(all, next)
		}
	}
	r.usages = all
	return nil
}

func (r *Requirement) reserve(body string) error {
	for term := range terms(body) {
		key, val := cutTerm(term)
		if key == "duration" || key == "decay" {
			continue
		}
		if !isName(key) || val == "" {
			return fmt.Errorf("expected NAME=AMOUNT, found %q", clip(term))
		}
		u, err := parseUsage(val)
		if err != nil {
			return fmt.Errorf("%s: %w", clip(key), err)
		}
		name, _, _ := strings.Cut(term, "=")
		if kept := r.usage(strings.TrimSpace(name)); u.Amount >= kept.Amount {
			kept.Amount, kept.Per = u.Amount, u.Per
		}
		if len(r.Other) > maxOthers {
			return fmt.Errorf("it reserves more than %d resources", maxOthers)
		}
	}
	return nil
}

// usage finds where a resource is kept.
func (r *Requirement) usage(name string) *Usage {
	switch strings.ToLower(name) {
	case "mem":
		return &r.Mem
	case "tmp":
		return &r.Tmp
	case "ngpus_physical":
		return &r.GPUs
	}
	i := slices.IndexFunc(r.Other, func(u Usage) bool { return strings.EqualFold(u.Name, name) })
	if i < 0 {
		i, r.Other = len(r.Other), append(r.Other, Usage{Name: name})
	}
	return &r.Other[i]
}

// parseUsage reads "4G", "4G/host", or the phases "(4G 2G)".
func parseUsage(s string) (Usage, error) {
	amounts, per, scoped := strings.Cut(s, "/")
	u := Usage{Per: Per(strings.ToLower(strings.TrimSpace(per)))}
	if scoped && u.Per != PerTask && u.Per != PerHost && u.Per != PerJob {
		return Usage{}, fmt.Errorf("expected /task, /host or /job, found %q", "/"+clip(per))
	}
	amounts = strings.TrimSpace(amounts)
	phases := []string{amounts}
	if strings.HasPrefix(amounts, "(") && strings.HasSuffix(amounts, ")") {
		if listed := strings.Fields(amounts[1 : len(amounts)-1]); len(listed) > 0 {
			phases = listed
		}
	}
	for _, phase := range phases {
		x, ok := quantity(phase)
		if !ok {
			return Usage{}, fmt.Errorf("%q is not an amount, such as 2 or 16GB", clip(phase))
		}
		if x > maxAmount {
			return Usage{}, fmt.Errorf("%s is more than any host has", clip(phase))
		}
		u.Amount = max(u.Amount, x)
	}
	return u, nil
}

// terms yields what stands between the colons and commas of a section.
func terms(body string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for term := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == ':' || r == ',' }) {
			term = strings.TrimSpace(term)
			if term != "" && !yield(term) {
				return
			}
		}
	}
}

// cutTerm splits "Key = value", and gives the key in lower case.
func cutTerm(term string) (key, val string) {
	key, val, _ = strings.Cut(term, "=")
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(val)
}

func isName(s string) bool {
	return s != "" && !isDigit(s[0]) && !strings.ContainsFunc(s, func(r rune) bool { return r < 0x80 && !wordByte[r] })
}
