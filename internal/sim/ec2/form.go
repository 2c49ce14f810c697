package ec2

import (
	"net/url"
	"strconv"
	"strings"
)

// form is a structure of the query protocol, whose members are flattened into
// keys such as "TagSpecification.1.Tag.2.Key".
type form struct {
	values url.Values
	prefix string
}

func (f form) get(key string) string { return f.values.Get(f.prefix + key) }

func (f form) flag(key string) bool { return f.get(key) == "true" }

// number is 0 for a member that is absent or no whole number.
func (f form) number(key string) int {
	n, _ := strconv.Atoi(f.get(key))
	return n
}

// has reports whether a member of any kind is present.
func (f form) has(key string) bool {
	if f.values.Has(f.prefix + key) {
		return true
	}
	within := f.in(key).prefix
	for k := range f.values {
		if strings.HasPrefix(k, within) {
			return true
		}
	}
	return false
}

// in is a member that is a structure.
func (f form) in(key string) form { return form{f.values, f.prefix + key + "."} }

// items is a member that is a list of structures.
func (f form) items(key string) []form {
	var items []form
	for n := 1; f.has(key + "." + strconv.Itoa(n)); n++ {
		items = append(items, f.in(key+"."+strconv.Itoa(n)))
	}
	return items
}

// list is a member that is a list of strings.
func (f form) list(key string) []string {
	var list []string
	for n := 1; f.values.Has(f.prefix + key + "." + strconv.Itoa(n)); n++ {
		list = append(list, f.get(key+"."+strconv.Itoa(n)))
	}
	return list
}
