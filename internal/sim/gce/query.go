package gce

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// filter is the "filter" of a listing. Only single comparisons are simulated.
type filter struct {
	field string
	value *regexp.Regexp
}

var comparison = regexp.MustCompile(`^([\w.-]+)( ?= ?| eq )(?:"([^"]*)"|'([^']*)'|([^\s"'()]+))$`)

// parseFilter accepts the fields for which known is true.
func parseFilter(text string, known func(field string) bool) (filter, *failure) {
	if text == "" {
		return filter{}, nil
	}
	bad := invalid("Invalid value for field 'filter': '%s'. Invalid list filter expression.", text)
	parts := comparison.FindStringSubmatch(text)
	if parts == nil || !known(parts[1]) {
		return filter{}, bad
	}
	literal := strings.Join(parts[3:], "")
	if parts[2] != " eq " {
		literal = regexp.QuoteMeta(literal)
	}
	value, err := regexp.Compile(`^(?:` + literal + `)$`)
	if err != nil {
		return filter{}, bad
	}
	return filter{parts[1], value}, nil
}

func (f filter) matches(value string) bool { return f.value == nil || f.value.MatchString(value) }

// selection is the "fields" of a call. A nil selection takes a field whole.
type selection map[string]selection

var selectionToken = regexp.MustCompile(`\w+|.`)

// trim clears what a text such as "items/*/instances(id,name),kind" does not select.
func trim(m protoreflect.Message, text string) error {
	root := selection{}
	open, at := []selection{root}, root
	tokens := append(selectionToken.FindAllString(text, -1), "")
	for i, token := range tokens[:len(tokens)-1] {
		switch next := tokens[i+1]; {
		case token == "(":
			open = append(open, at)
		case token == ")" && len(open) > 1:
			open = open[:len(open)-1]
		case token == ",":
			at = open[len(open)-1]
		case token == "/":
		case next == "/" || next == "(":
			if at[token] == nil {
				at[token] = selection{}
			}
			at = at[token]
		default:
			at[token] = nil
		}
	}
	if len(open) > 1 {
		return fmt.Errorf("%s: a bracket is not closed", text)
	}
	if err := root.check(m.Descriptor()); err != nil {
		return err
	}
	root.apply(m)
	return nil
}

func (s selection) check(d protoreflect.MessageDescriptor) error {
	for name, inner := range s {
		var field protoreflect.FieldDescriptor
		if d != nil {
			field = d.Fields().ByJSONName(name)
		}
		if field != nil && field.IsMap() && inner != nil {
			inner, field = inner["*"], field.MapValue()
			if len(s[name]) != 1 || inner == nil {
				field = nil
			}
		}
		if field == nil {
			return fmt.Errorf("%s", name)
		}
		if err := inner.check(field.Message()); err != nil {
			return err
		}
	}
	return nil
}

func (s selection) apply(m protoreflect.Message) {
	for field, value := range m.Range {
		switch inner, selected := s[field.JSONName()]; {
		case !selected:
			m.Clear(field)
		case inner == nil:
		case field.IsMap():
			for _, element := range value.Map().Range {
				inner["*"].apply(element.Message())
			}
		case field.IsList():
			for i := range value.List().Len() {
				inner.apply(value.List().Get(i).Message())
			}
		default:
			inner.apply(value.Message())
		}
	}
}

func oneOf(fields ...string) func(string) bool {
	return func(field string) bool { return slices.Contains(fields, field) }
}
