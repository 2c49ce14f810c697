package resreq

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

var requirements = map[string]Requirement{
	"":                               {},
	"select[] order[r15s:pg]":        {},
	" aws && mem>100 ":               {Select: "aws && mem>100"},
	"aws SELECT [ a||b ] rusage[] c": {Select: "(aws) && (a||b) && (c)"},
	"select[name=='a]b']":            {Select: "name=='a]b'"},
	"cu[type=rack]":                  {},

	"affinity[core(1)*1]": {Affinity: Affinity{Units: 1}},
	"affinity[ thread(2, same=core)*3 : cpubind=core:distribute=pack(core=1)]": {Affinity: Affinity{Units: 6}},
	"affinity[core(2,exclusive=(socket,alljobs))]":                             {Affinity: Affinity{Units: 2, SocketForJob: true}},
	"affinity[numa:membind=localonly]":                                         {Affinity: Affinity{Units: 1, Socket: true}},

	"rusage[mem=512.00]":                           {Mem: Usage{Amount: 512}},
	"rusage[ MEM = 4G/Host, tmp=1.5gb/job ]":       {Mem: Usage{Amount: 4096, Per: PerHost}, Tmp: Usage{Amount: 1536, Per: PerJob}},
	"rusage[mem=512K:tmp=1T]":                      {Mem: Usage{Amount: 0.5}, Tmp: Usage{Amount: 1 << 20}},
	"rusage[mem=(1G 3G 2G):duration=(1h):decay=1]": {Mem: Usage{Amount: 3072}},
	"rusage[mem=9/task] rusage[mem=5/job]":         {Mem: Usage{Amount: 9, Per: PerTask}},
	"rusage[ngpus_physical=2.00]":                  {GPUs: Usage{Amount: 2}},
	"rusage[Vcs=1:spice=2/job,vcs=3]":              {Other: []Usage{{"Vcs", 3, PerDefault}, {"spice", 2, PerJob}}},

	"span[hosts=1]":                 {Span: Span{OneHost: true}},
	"span[hosts=-1]":                {Span: Span{Free: true}},
	"span[ PTILE = 8 ,block=2]":     {Span: Span{PTile: 8, Block: 2}},
	"span[ptile='!']":               {Span: Span{Full: true}},
	"span[ptile='!',HP:8,X86_64:2]": {Span: Span{Full: true, Tiles: []Tile{{"HP", 8}, {"X86_64", 2}}}},
	"span[ptile=LINUX:2:block=2]":   {Span: Span{Tiles: []Tile{{"LINUX", 2}}, Block: 2}},
	"same[type:zone] same[pg]":      {Same: "type:zone:pg"},
}

func TestParse(t *testing.T) {
	for text, want := range requirements {
		got, err := Parse(text)
		if diff := cmp.Diff(Ways{{Terms: []Term{{Requirement: want}}}}, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	if got := (Usage{Amount: 0.5}).Whole(); got != 1 {
		t.Errorf("half a MB is rounded to %d", got)
	}
}

var unreadable = map[string]string{
	"select[aws":                  `a "[" is not closed`,
	"aws]":                        `a "]" has no "["`,
	"select[a=='b]":               "a quote is not closed",
	"selec[aws]":                  "selec[aws]: unknown section",
	"[aws]":                       "unknown section",
	"select[aws &&]":              "select[aws &&], column 7: expected a name or a value, found the end",
	"a) || (b select[c]":          `expected an operator, found ")"`,
	"2*{select[a]} + b":           "expected {...} or N*{...}",
	"{select[a]} || {select[b]":   `a "{" is not closed`,
	"{a} {b}":                     `expected "+" or "||"`,
	"0*{a}":                       "not a number of slots",
	"a || {b}":                    "expected a name or a value",
	"affinity[cores(4)]":          "expected a unit",
	"affinity[core(0)]":           "no host has",
	"rusage[mem]":                 "expected NAME=AMOUNT",
	"rusage[mem=-1]":              `mem: "-1" is not an amount`,
	"rusage[mem=4X]":              `"4X" is not an amount`,
	"rusage[mem=1 2]":             `"1 2" is not an amount`,
	"rusage[mem=()]":              "is not an amount",
	"rusage[mem=/host]":           "is not an amount",
	"rusage[mem=9E]":              "more than any host has",
	"rusage[mem=1/core]":          "expected /task, /host or /job",
	"span[hosts=2]":               "hosts must be 1 or -1",
	"span[ptile=0]":               "ptile must be a number of slots",
	"span[ptile='!',HP]":          "ptile must be a number of slots",
	"span[hosts=1] span[ptile=2]": "contradict",
	"span[nodes=1]":               `unknown key "nodes"`,
	"same[a b]":                   "not the name of a resource",
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range unreadable {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("(", n) + "a" + strings.Repeat(")", n) }
	var licences string
	for i := range maxOthers {
		licences += fmt.Sprintf("l%d=1:", i)
	}
	for _, c := range []struct{ text, want string }{
		{"rusage[" + licences + "]", ""},
		{"rusage[" + licences + "more=1]", "more than 256 resources"},
		{strings.Repeat("rusage[a=1||b=1]", 7), "more than 64 alternatives"},
		{strings.Repeat("1*{a} + ", 64) + "{a}", "more than 64 alternatives or terms"},
		{strings.Repeat("{", 100) + strings.Repeat("}", 100), "nested more than 64 deep"},
		{nested(maxDepth), ""},
		{nested(maxDepth + 1), "nested more than 64 deep"},
		{strings.Repeat("!", 10_000) + "a", "nested more than 64 deep"},
		{nested(maxDepth) + " select[b]", "nested more than 64 deep"},
		{strings.Repeat("a+", maxLength/2-1) + "a", ""},
		{strings.Repeat("a", maxLength+1), "the limit is 65536"},
		{strings.Repeat("select[a]b ", maxLength/11), "the limit is 65536"},
	} {
		got := ""
		if _, err := Parse(c.text); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || len(got) > 300 {
			t.Errorf("%.70q gave %.400q, want %q in a short message", c.text, got, c.want)
		}
	}
}

func TestCapturedRequirements(t *testing.T) {
	requirement := regexp.MustCompile(`(?m)(?:"|<|= *)((?:select|rusage|span)\[[^"\n]*\])`)
	for _, name := range []string{
		"data/config/aws-samples+aws-eda-workshops/main/lsb.queues",
		"data/config/Azure+cyclecloud-lsf/chef/lsb.queues.erb",
		"data/scheduler-outputs/volclava/lsb.acct",
		"data/lsb-acct/lsb.acct",
	} {
		text, err := os.ReadFile(testenv.Shared(t, name))
		found := requirement.FindAllSubmatch(text, -1)
		if err != nil || len(found) == 0 {
			t.Errorf("%s has no requirement: %v", name, err)
		}
		for _, match := range found {
			if _, err := Parse(string(match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range requirements {
		f.Add(text)
	}
	for text := range unreadable {
		f.Add(text)
	}
	for text := range outlines {
		f.Add(text)
	}
	ix := NewIndex(site)
	f.Fuzz(func(t *testing.T, text string) {
		ways, err := Parse(text)
		if err != nil {
			return
		}
		for _, w := range Merge(ways, Ways{{Terms: []Term{{}}}}) {
			for _, r := range w.Terms {
				if err := ix.Select(Rewrite(r.Select, func(Condition) string { return "1" }), ix.NewSet()); err != nil {
					t.Errorf("the select that was rewritten cannot be matched: %v", err)
				}
				if err := ix.Select(r.Select, ix.NewSet()); err != nil {
					t.Errorf("the select that was accepted cannot be matched: %v", err)
				}
				for _, u := range append(r.Other, r.Mem, r.Tmp, r.GPUs) {
					if n := u.Whole(); n < 0 || n > maxAmount {
						t.Errorf("an amount is %v", u.Amount)
					}
				}
			}
		}
	})
}
