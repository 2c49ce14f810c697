package hostlist

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var lists = map[string]string{
	"":                       "",
	",a,,":                   "a",
	"c[3,2],d,c3":            "c3 c2 d c3",
	"r[1-2]n[099-100]-ib":    "r1n099-ib r1n100-ib r2n099-ib r2n100-ib",
	"[9-10]":                 "9 10",
	"[18446744073709551615]": "18446744073709551615",
}

var faults = map[string]string{
	"c[1-":                      `"c[1-" lacks a ]`,
	"c]":                        `"c]" lacks a [`,
	"c[]":                       `has "", which is not a range`,
	"c[2-1]":                    `has "2-1", which is not a range`,
	"c[0-18446744073709551615]": "has over 100000 names",
	"c[1-1000][1-1000]":         "has over 100000 names",
	"c[1-99999,1,2]":            "has over 100000 names",

	strings.Repeat("c", 253) + "[9-100]": "has a name of over 255 bytes",
}

func TestListsAreExpanded(t *testing.T) {
	for list, want := range lists {
		if got, err := Expand(list); !slices.Equal(got, strings.Fields(want)) || err != nil {
			t.Errorf("%q gives %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestBadListsAreRefused(t *testing.T) {
	for list, want := range faults {
		if _, err := Expand(list); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", list, err, want)
		}
	}
}

func TestTheLimitIsOnTheWholeList(t *testing.T) {
	const full = "a,c[1-99999],"
	if names, err := Expand(full + ","); len(names) != maxNames || err != nil {
		t.Errorf("there are %d names, and the error %v", len(names), err)
	}
	for _, more := range []string{"b", "[1]"} {
		if _, err := Expand(full + more); !errors.Is(err, ErrTooMany) {
			t.Errorf("with %q more, the error is %v", more, err)
		}
	}
}

func FuzzExpand(f *testing.F) {
	for _, seeds := range []map[string]string{lists, faults} {
		for list := range seeds {
			f.Add(list)
		}
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil {
			return
		}
		// Written out, the names are a list of themselves, which is within the limits.
		if again, err := Expand(strings.Join(names, ",")); !slices.Equal(again, names) || err != nil {
			t.Errorf("%q gives %.40q, and those give %.40q, %v", list, names, again, err)
		}
	})
}
