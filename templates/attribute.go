package templates

import (
	"math"
	"net/url"
	"strconv"
	"strings"
)

// RankResource is the resource under which a host reports its template's place in the order of use.
const RankResource = "ebroker_rank"

// Kind is the type of an attribute, spelt as in a templates file.
type Kind string

// The kinds of attribute.
const (
	String  Kind = "String"
	Numeric Kind = "Numeric"
	Boolean Kind = "Boolean"
)

// Attribute is a resource that a template's hosts have.
type Attribute struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Text is the value of a String.
	Text string `json:"text,omitempty"`
	// Number is the value of a Numeric (the low end of a range), or 0 or 1 for
	// a Boolean.
	Number float64 `json:"number,omitempty"`
	// Exclusive marks a name written as "!name": only a job that asks for the
	// attribute gets such a host.
	Exclusive bool `json:"exclusive,omitempty"`
}

// Attribute finds an attribute by name, in any letter case.
func (t *Template) Attribute(name string) (Attribute, bool) {
	for _, a := range t.Attributes {
		if strings.EqualFold(a.Name, name) {
			return a, true
		}
	}
	return Attribute{}, false
}

// Value is that of a String or a Numeric, as text. It is empty for a Boolean.
func (a Attribute) Value() string {
	if a.Kind == Numeric {
		return strconv.FormatFloat(a.Number, 'f', -1, 64)
	}
	return a.Text
}

// Present is false for a Boolean that is 0 and for an empty String, which a host does not report.
func (a Attribute) Present() bool { return a.Number != 0 || a.Value() != "" }

// FormatAttributes lists those that are present, as in "awshost osver=rh8 !spot".
// Names and values are escaped as in the query of a URL.
func FormatAttributes(attributes []Attribute) string {
	var words []string
	for _, a := range attributes {
		word := url.QueryEscape(a.Name)
		if a.Exclusive {
			word = "!" + word
		}
		if a.Kind != Boolean {
			word += "=" + url.QueryEscape(a.Value())
		}
		if a.Present() {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// ParseAttributes reads what [FormatAttributes] gives. A String that is written
// as a number would be is read as a Numeric.
func ParseAttributes(text string) ([]Attribute, error) {
	var attributes []Attribute
	for word := range strings.FieldsSeq(text) {
		word, exclusive := strings.CutPrefix(word, "!")
		name, value, _ := strings.Cut(word, "=")
		a := Attribute{Kind: String, Exclusive: exclusive}
		var err error
		if a.Name, err = url.QueryUnescape(name); err != nil {
			return nil, err
		}
		if a.Text, err = url.QueryUnescape(value); err != nil {
			return nil, err
		}
		number, _ := strconv.ParseFloat(a.Text, 64) // what is no number does not read back
		if a.Text == "" {
			a.Kind, a.Number = Boolean, 1
		} else if strconv.FormatFloat(number, 'f', -1, 64) == a.Text && !math.IsNaN(number) && !math.IsInf(number, 0) {
			a.Kind, a.Number, a.Text = Numeric, number, ""
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}
