package resreq

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/templates"
)

// outline shows ways as "slots*select/same/rusage + ... @delay || ...".
func outline(ways Ways) string {
	var alternatives []string
	for _, w := range ways {
		var terms []string
		for _, t := range w.Terms {
			text := fmt.Sprintf("%d*%s", t.Slots, t.Select)
			if t.Same != "" {
				text += "/" + t.Same
			}
			if t.Mem.Amount > 0 {
				text += fmt.Sprint(" mem=", t.Mem.Amount)
			}
			for _, u := range t.Other {
				text += fmt.Sprint(" ", u.Name, "=", u.Amount)
			}
			terms = append(terms, text)
		}
		alternatives = append(alternatives, strings.TrimSuffix(strings.Join(terms, " + ")+" @"+w.Delay.String(), " @0s"))
	}
	return strings.Join(alternatives, " | ")
}

var outlines = map[string]string{
	"a rusage[vcs=1||vcs_mx=2:mem=5]":                    "0*a vcs=1 | 0*a mem=5 vcs_mx=2",
	"rusage[mem=9] rusage[x=1 || y=1]":                   "0* mem=9 x=1 | 0* mem=9 y=1",
	"{select[a]} || { b || c }@10":                       "0*a | 0*b || c @10m0s",
	"1*{select[a] rusage[mem=7]} + 8 * {b}":              "1*a mem=7 + 8*b",
	"2*{a=='}'} + {b}":                                   "2*a=='}' + 0*b",
	"{4*{a same[x]} + 4*{b}} same[zone]":                 "4*a/x:zone + 4*b/zone",
	"{1*{a} + 2*{b}} || {3*{c}} || {d rusage[x=1||y=1]}": "1*a + 2*b | 3*c | 0*d x=1 | 0*d y=1",
	"2*mem>100": "0*2*mem>100",
}

func TestAlternativeAndCompoundRequirements(t *testing.T) {
	for text, want := range outlines {
		if ways, err := Parse(text); err != nil || outline(ways) != want {
			t.Errorf("%q is read as %q, %v; want %q", text, outline(ways), err, want)
		}
	}
}

func TestMerge(t *testing.T) {
	for _, c := range [][3]string{
		{"", "1*{a} + 2*{b}", "1*a + 2*b"},
		{"c", "1*{a} + 2*{b}", "0*c"},
		{"1*{a rusage[mem=1]} + 2*{b}", "q rusage[mem=5]", "1*(a) && (q) mem=1 + 2*(b) && (q) mem=5"},
		{"rusage[mem=1]", "rusage[x=1||y=1]", "0* mem=1 x=1 | 0* mem=1 y=1"},
	} {
		job, _ := Parse(c[0])
		queue, _ := Parse(c[1])
		if got := outline(Merge(job, queue)); got != c[2] {
			t.Errorf("%q in a queue with %q is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestSelectionOfAnyWay(t *testing.T) {
	for text, want := range map[string]string{"a rusage[x=1||y=1]": "a", "{a} || {1*{b} + 1*{a}}": "(a) || (b)", "{a} || {rusage[x=1]}": ""} {
		if ways, _ := Parse(text); ways.Selection() != want {
			t.Errorf("%q selects %q, want %q", text, ways.Selection(), want)
		}
	}
}

func TestRewrite(t *testing.T) {
	for expr, want := range map[string]string{
		"a && (nfs > 10)":           "a && (1)",
		"!(5 <= NFS) || !nfs":       "!(0) || !0",
		"(nfs + 1) * 2 > mem && b":  "1 && b",
		"zone == nfs && nfs != 'x'": "zone == nfs && 1",
		"defined(nfs)":              "1",
		"nfs >":                     "nfs >",
	} {
		got := Rewrite(expr, func(c Condition) string {
			if slices.Contains(c.Names, "nfs") {
				return Truth(c.Wanted)
			}
			return ""
		})
		if got != want {
			t.Errorf("%q became %q, want %q", expr, got, want)
		}
	}
}

func TestAHostReportsItsTemplateAndProvider(t *testing.T) {
	ix := NewIndex([]*templates.Template{{Provider: "aws", ID: "c4"}, {Provider: "google", ID: "n2-big"}, {}})
	for expr, want := range map[string][]int{"templateID==c4": {0}, "templateid==n2-big": {1}, "providerName!='aws'": {1, 2}, "defined(templateID)": {0, 1}} {
		found := ix.NewSet()
		if err := ix.Select(expr, found); err != nil || !slices.Equal(slices.Collect(found.All()), want) {
			t.Errorf("%q finds %v, %v; want %v", expr, slices.Collect(found.All()), err, want)
		}
	}
}
