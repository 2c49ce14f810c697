package api

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Section is a part of a [View].
type Section string

// The sections.
const (
	Instances Section = "instances"
	Policies  Section = "policies"
	Providers Section = "providers"
	Templates Section = "templates"
)

// ParseSections reads a list such as "instances policies", in any letter case,
// parted by spaces, commas or bars.
func ParseSections(list string) ([]Section, error) {
	var sections []Section
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '|' }) {
		section := Section(strings.ToLower(word))
		if !slices.Contains([]Section{Instances, Policies, Providers, Templates}, section) {
			return nil, fmt.Errorf("there is no section %q; choose from instances, policies, providers and templates", word)
		}
		sections = append(sections, section)
	}
	return sections, nil
}

// Query narrows a reading. Its zero value asks for everything.
type Query struct {
	Provider string
	// Sections are those wanted of a view.
	Sections []Section
	// Since leaves out older errors.
	Since time.Time
	// Job is the one to explain.
	Job string
}

// Wants reports whether the query asks for a section.
func (q Query) Wants(section Section) bool {
	return len(q.Sections) == 0 || slices.Contains(q.Sections, section)
}

// Covers reports whether the query asks about a provider.
func (q Query) Covers(provider string) bool {
	return q.Provider == "" || q.Provider == provider
}

func (q Query) encode() string {
	values := url.Values{}
	if q.Provider != "" {
		values.Set("provider", q.Provider)
	}
	if q.Job != "" {
		values.Set("job", q.Job)
	}
	for _, section := range q.Sections {
		values.Add("section", string(section))
	}
	if !q.Since.IsZero() {
		values.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	return values.Encode()
}

// ParseQuery reads the query of a request's URL.
func ParseQuery(raw string) (Query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return Query{}, fmt.Errorf("the query cannot be read: %w", err)
	}
	q := Query{Provider: values.Get("provider"), Job: values.Get("job")}
	if q.Sections, err = ParseSections(strings.Join(values["section"], " ")); err != nil {
		return Query{}, err
	}
	if since := values.Get("since"); since != "" {
		if q.Since, err = time.Parse(time.RFC3339, since); err != nil {
			return Query{}, fmt.Errorf("since is %q; give a time such as 2026-01-05T10:00:00Z", since)
		}
	}
	return q, nil
}
