package templates

import "strings"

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
