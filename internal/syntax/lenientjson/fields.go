package lenientjson

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a struct field that a file may set.
type field struct {
	key   string
	index []int
}

type fields []field

var fieldCache sync.Map // reflect.Type to fields

// fieldsOf lists a struct's own fields before those that it embeds, so that
// its own are found first.
func fieldsOf(t reflect.Type) fields {
	cached, _ := fieldCache.Load(t)
	if all, ok := cached.(fields); ok {
		return all
	}
	var own, embedded fields
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer && f.IsExported() {
			inner = inner.Elem()
		}
		switch {
		case key == "-" || f.Tag.Get("conf") == "-":
		case f.Anonymous && key == "" && inner.Kind() == reflect.Struct:
			for _, e := range fieldsOf(inner) {
				embedded = append(embedded, field{e.key, slices.Concat(f.Index, e.index)})
			}
		case f.IsExported():
			own = append(own, field{cmp.Or(key, f.Name), f.Index})
		}
	}
	all := slices.Concat(own, embedded)
	fieldCache.Store(t, all)
	return all
}

func (all fields) find(key string) (field, bool) {
	for _, f := range all {
		if strings.EqualFold(f.key, key) {
			return f, true
		}
	}
	return field{}, false
}

// in finds the field in s, and allocates any embedded pointer on the way.
func (f field) in(s reflect.Value) reflect.Value {
	for _, i := range f.index {
		if s.Kind() == reflect.Pointer {
			if s.IsNil() {
				s.Set(reflect.New(s.Type().Elem()))
			}
			s = s.Elem()
		}
		s = s.Field(i)
	}
	return s
}
