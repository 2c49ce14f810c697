// Package lenientjson reads JSON as people write it: with comments, trailing
// commas, quoted numbers and keys in any letter case. Every value keeps its
// line, so that every problem can name one.
package lenientjson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// Kind is the JSON type of a value.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Value is a JSON value and the line on which it starts.
type Value struct {
	Kind Kind
	Line int
	// Text is a scalar as written, without its quotes and escapes.
	Text string
	// Items are those of an Array.
	Items []*Value
	// Members are those of an Object, in order, with any duplicates.
	Members []Member
}

// Member is one key of an object.
type Member struct {
	Key   string
	Line  int
	Value *Value
}

// Get finds the last member with the key, in any letter case. It returns nil
// if there is none, or if v is nil, so calls may be chained.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	for _, m := range slices.Backward(v.Members) {
		if strings.EqualFold(m.Key, key) {
			return m.Value
		}
	}
	return nil
}

// Distinct gives the members that count, which are the last of each key in any
// letter case, and a problem for each one that is overridden.
func (v *Value) Distinct() ([]Member, []problem.Problem) { return v.distinct(strings.ToLower) }

func (v *Value) distinct(identity func(key string) string) (members []Member, problems []problem.Problem) {
	last := make(map[string]int, len(v.Members))
	for i, m := range v.Members {
		id := identity(m.Key)
		if earlier, ok := last[id]; ok {
			problems = append(problems, problem.Warnf(m.Line,
				"duplicate key %s overrides the one on line %d; remove one of them", quote(m.Key), v.Members[earlier].Line))
		}
		last[id] = i
	}
	for i, m := range v.Members {
		if last[identity(m.Key)] == i {
			members = append(members, m)
		}
	}
	return members, problems
}

func (v *Value) scalar() bool { return v.Kind != Array && v.Kind != Object }

// quote makes a user's text fit for one line of a message.
func quote(text string) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return fmt.Sprintf("%q", text)
}
