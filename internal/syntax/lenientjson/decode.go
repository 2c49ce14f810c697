package lenientjson

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// Decode stores v in every target, each of which is a non-nil pointer, and
// returns all the problems in order of line. An object may be shared out among
// several structs: a key is unknown only if none of them has it.
//
//   - Keys match json tags, or else field names, in any letter case. A field
//     tagged `conf:"-"` or `json:"-"` has no key.
//   - Strings are trimmed. Any scalar may be quoted, and any may go into a
//     string or an [encoding.TextUnmarshaler].
//   - A lone value stands for a list of one.
//   - A field keeps what it held, and a nil pointer stays nil, if its value is
//     null or at fault, or is "" where no string is wanted.
//   - A field of type *Value takes the value as it is, unchecked.
func Decode(v *Value, targets ...any) []problem.Problem {
	var d decoder
	var structs []reflect.Value
	for _, target := range targets {
		if to := reflect.ValueOf(target).Elem(); v != nil && v.Kind == Object && to.Kind() == reflect.Struct {
			structs = append(structs, to)
		} else {
			d.value(v, to, "")
		}
	}
	if len(structs) > 0 {
		d.object(v, structs, "")
	}
	slices.SortStableFunc(d.problems, func(a, b problem.Problem) int { return cmp.Compare(a.Line, b.Line) })
	// Targets that share a key find the same fault with it.
	return slices.Compact(d.problems)
}

type decoder struct{ problems []problem.Problem }

var (
	rawType  = reflect.TypeFor[*Value]()
	textType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// value reports whether it stored anything.
func (d *decoder) value(v *Value, to reflect.Value, path string) bool {
	switch t := to.Type(); {
	case v == nil || v.Kind == Null:
		return false
	case t == rawType:
		to.Set(reflect.ValueOf(v))
		return true
	case t.Kind() == reflect.Pointer:
		fresh := reflect.New(t.Elem())
		if !to.IsNil() {
			fresh.Elem().Set(to.Elem())
		}
		stored := d.value(v, fresh.Elem(), path)
		if stored {
			to.Set(fresh)
		}
		return stored
	case reflect.PointerTo(t).Implements(textType):
		return d.scalar(v, to, path)
	case t.Kind() == reflect.Slice:
		return d.list(v, to, path)
	case t.Kind() == reflect.Struct && v.Kind == Object:
		d.object(v, []reflect.Value{to}, path)
		return true
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && v.Kind == Object:
		d.table(v, to, path)
		return true
	default:
		return d.scalar(v, to, path)
	}
}

func (d *decoder) list(v *Value, to reflect.Value, path string) bool {
	items := v.Items
	if v.Kind != Array {
		if v.scalar() && strings.TrimSpace(v.Text) == "" {
			return false
		}
		items = []*Value{v}
	}
	list := reflect.MakeSlice(to.Type(), 0, len(items))
	for i, item := range items {
		at := path
		if v.Kind == Array {
			at = fmt.Sprintf("%s[%d]", path, i)
		}
		if element := reflect.New(to.Type().Elem()).Elem(); d.value(item, element, at) {
			list = reflect.Append(list, element)
		}
	}
	if v.Kind != Array && list.Len() == 0 {
		return false
	}
	to.Set(list)
	return true
}

// table fills a map, whose keys are data and so keep their letter case.
func (d *decoder) table(v *Value, to reflect.Value, path string) {
	members, duplicates := v.distinct(func(key string) string { return key })
	d.problems = append(d.problems, duplicates...)
	table := reflect.MakeMapWithSize(to.Type(), len(members))
	for _, m := range members {
		if element := reflect.New(to.Type().Elem()).Elem(); d.value(m.Value, element, join(path, m.Key)) {
			table.SetMapIndex(reflect.ValueOf(m.Key).Convert(to.Type().Key()), element)
		}
	}
	to.Set(table)
}

func (d *decoder) object(v *Value, structs []reflect.Value, path string) {
	members, duplicates := v.Distinct()
	d.problems = append(d.problems, duplicates...)
	for _, m := range members {
		known := false
		for _, s := range structs {
			if f, ok := fieldsOf(s.Type()).find(m.Key); ok {
				known = true
				d.value(m.Value, f.in(s), join(path, f.key))
			}
		}
		if !known {
			d.unknown(m, structs, path)
		}
	}
}

func (d *decoder) unknown(m Member, structs []reflect.Value, path string) {
	var keys []string
	for _, s := range structs {
		for _, f := range fieldsOf(s.Type()) {
			keys = append(keys, f.key)
		}
	}
	advice := "it has no effect"
	if nearest := Nearest(m.Key, keys); nearest != "" {
		advice = fmt.Sprintf("did you mean %q?", nearest)
	}
	d.problems = append(d.problems, problem.Warnf(m.Line, "%s", at(path, "unknown key "+quote(m.Key)+"; "+advice)))
}

func (d *decoder) scalar(v *Value, to reflect.Value, path string) bool {
	text := strings.TrimSpace(v.Text)
	if v.Kind == Number {
		text = withoutPointZero(text)
	}
	unmarshaler, custom := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr())
	isString := to.Kind() == reflect.String && !custom
	if mark := Placeholder(text); mark != "" {
		d.problems = append(d.problems, problem.Warnf(v.Line, "%s", at(path, "unfilled placeholder "+quote(mark)+"; put the real value in its place")))
		// A string keeps the text, and a field of any other type is left as it was.
		if !isString {
			return false
		}
	}

	var err error
	switch {
	case v.scalar() && text == "" && !isString:
		return false
	case !custom && (to.Kind() == reflect.Struct || to.Kind() == reflect.Map):
		err = errors.New("want an object, in { }")
	case v.Kind == Array:
		err = errors.New("want a single value, not a list")
	case v.Kind == Object:
		err = errors.New("want a single value, not an object")
	case custom:
		err = unmarshaler.UnmarshalText([]byte(text))
	default:
		err = store(text, to)
	}
	if err != nil {
		d.problems = append(d.problems, problem.Errorf(v.Line, "%s", at(path, err.Error())))
	}
	return err == nil
}

func store(text string, to reflect.Value) error {
	switch {
	case to.Kind() == reflect.String:
		to.SetString(text)
	case to.Kind() == reflect.Bool:
		b, err := ParseBool(text)
		if err != nil {
			return err
		}
		to.SetBool(b)
	case to.CanFloat():
		f, err := ParseFloat(text)
		if err != nil {
			return err
		}
		if to.OverflowFloat(f) {
			return outOfRange(text)
		}
		to.SetFloat(f)
	case to.CanInt() || to.CanUint():
		n, err := ParseInt(text)
		switch {
		case err != nil:
			return err
		case to.CanInt() && !to.OverflowInt(n):
			to.SetInt(n)
		case to.CanUint() && n >= 0 && !to.OverflowUint(uint64(n)):
			to.SetUint(uint64(n))
		default:
			return outOfRange(text)
		}
	default:
		return errors.New("this key cannot be set from a file")
	}
	return nil
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func at(path, message string) string {
	if path == "" {
		return message
	}
	return path + ": " + message
}
