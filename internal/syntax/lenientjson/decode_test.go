package lenientjson

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

type Common struct {
	Zone string `json:"zone"`
}

type switches struct{ On bool }

type sample struct {
	*Common
	Name    string         `json:"name,omitempty"`
	Count   int            `json:"count"`
	Small   uint8          `json:"small"`
	Ratio   *float64       `json:"ratio"`
	Tags    []string       `json:"tags"`
	Inner   []switches     `json:"inner"`
	Labels  map[string]int `json:"labels"`
	Address netip.Addr     `json:"address"`
	Raw     *Value         `json:"raw"`
	Derived string         `json:"derived" conf:"-"`
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		text     string
		want     sample
		problems []problem.Problem
	}{
		{text: `{"NAME": " a ", "Count": " 12.0 ", "ratio": "0"}`, want: sample{Name: "a", Count: 12, Ratio: new(0.0)}},
		{text: `{"name": 3.0, "count": 1e3, "zone": true}`, want: sample{Name: "3", Count: 1000, Common: &Common{"true"}}},
		{text: `{"tags": "a", "inner": {"on": "Y"}}`, want: sample{Count: 7, Tags: []string{"a"}, Inner: []switches{{true}}}},
		{text: `{"count": "", "ratio": null, "tags": ""}`, want: sample{Count: 7}},
		{text: `{"labels": {"a": 1, "A": "2"}, "address": "::1"}`, want: sample{Count: 7, Labels: map[string]int{"a": 1, "A": 2}, Address: netip.IPv6Loopback()}},
		{text: `{"raw": "{{ x }}"}`, want: sample{Count: 7, Raw: &Value{Kind: String, Line: 1, Text: "{{ x }}"}}},
		{
			text: "{\"count\": 1,\n\"COUNT\": 2}", want: sample{Count: 2},
			problems: []problem.Problem{problem.Warnf(2, `duplicate key "COUNT" overrides the one on line 1`)},
		},
		{
			text: "{\"cuont\": 1,\n\"derived\": \"x\"}", want: sample{Count: 7},
			problems: []problem.Problem{problem.Warnf(1, `did you mean "count"?`), problem.Warnf(2, "it has no effect")},
		},
		{
			text: "{\"name\": \"x-%NAME%\",\n\"count\": {{ n }}}", want: sample{Name: "x-%NAME%", Count: 7},
			problems: []problem.Problem{problem.Warnf(1, `"%%NAME%%"`), problem.Warnf(2, `"{{ n }}"`)},
		},
		{
			text: "{\"count\": 1.5,\n\"small\": 256,\n\"ratio\": \"1,5\",\n\"name\": [],\n\"inner\": [{}, {\"on\": 2}, 3],\n\"address\": \"x\"}",
			want: sample{Count: 7, Inner: []switches{{}, {}}},
			problems: []problem.Problem{
				problem.Errorf(1, "not a whole number"),
				problem.Errorf(2, "out of range"),
				problem.Errorf(3, "not a number"),
				problem.Errorf(4, "not a list"),
				problem.Errorf(5, "not a Boolean"),
				problem.Errorf(5, "inner[2]: want an object"),
				problem.Errorf(6, "unable to parse"),
			},
		},
		{text: `[]`, want: sample{Count: 7}, problems: []problem.Problem{problem.Errorf(1, "want an object")}},
	} {
		got := sample{Count: 7}
		problems := Decode(mustParse(t, c.text), &got)
		if diff := cmp.Diff(c.want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.text, diff)
		}
		if !slices.EqualFunc(problems, c.problems, func(got, want problem.Problem) bool {
			return got.Severity == want.Severity && got.Line == want.Line && strings.Contains(got.Message, want.Message)
		}) {
			t.Errorf("%s has the problems\n%+v, want\n%+v", c.text, problems, c.problems)
		}
	}
}

func TestTargetsShareAnObject(t *testing.T) {
	var a struct{ Own, Both int }
	var b struct{ Other, Both int }
	problems := Decode(mustParse(t, `{"own": 1, "other": 2, "both": "x", "otter": 4}`), &a, &b)
	if a.Own != 1 || b.Other != 2 || len(problems) != 2 || !strings.HasPrefix(problems[0].Message, "Both: ") || !strings.Contains(problems[1].Message, `"Other"?`) {
		t.Errorf("got %+v and %+v, with %+v", a, b, problems)
	}
}

func TestScalars(t *testing.T) {
	for text, want := range map[string]int64{"\t12\t": 12, "+007": 7, "-3.00": -3, "2e2": 200, "9223372036854775807.0": 1<<63 - 1} {
		if got, err := ParseInt(text); got != want || err != nil {
			t.Errorf("ParseInt(%q) = %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1,000", "1_0", "0x10", "Inf", "NaN", "1e999", "1 2"} {
		_, intErr := ParseInt(text)
		if _, err := ParseFloat(text); err == nil || intErr == nil {
			t.Errorf("%q passes for a number", text)
		}
	}
	if n, err := ParseInt("9223372036854775808"); err == nil {
		t.Errorf("an overflow gives %d", n)
	}
	for text, want := range map[string]bool{"TRUE": true, "\ty": true, "1.0": true, "On": true, "no": false, "0": false} {
		if got, err := ParseBool(text); got != want || err != nil {
			t.Errorf("ParseBool(%q) = %v, %v", text, got, err)
		}
	}
}

func TestPlaceholder(t *testing.T) {
	for text, want := range map[string]string{
		"zone={{ zone }};a=b": "{{ zone }}", "<%= x %>": "<%= x %>", "${var.subnet}": "${var.subnet}",
		"ami-%IMAGE%": "%IMAGE%", "_MY_REGION_": "_MY_REGION_", "<your key>": "<your key>",
		"X86_64": "", "Standard_A4_v2": "", "$Latest": "", "a%20b%2Fc": "", "mem<4 && ncpus>2": "",
	} {
		if got := Placeholder(text); got != want {
			t.Errorf("Placeholder(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"maxNumber", "priority", "price", "ttl"}
	for name, want := range map[string]string{"maxNumbr": "maxNumber", "MAX_NUMBER": "maxNumber", "prise": "price", "colour": "", "x": ""} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
