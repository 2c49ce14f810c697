package lsfconf

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"
)

// friday is 1 January 2027.
func friday(hour, minute int) time.Time { return time.Date(2027, 1, 1, hour, minute, 0, 0, time.UTC) }

func TestTimeRules(t *testing.T) {
	// Friday at 8:29, 8:30, 12:00 and 18:30, Sunday at 12:00, and Monday at 8:30.
	times := []time.Time{friday(8, 29), friday(8, 30), friday(12, 0), friday(18, 30), friday(60, 0), friday(80, 30)}
	for text, want := range map[string]string{
		"time(8:30-18:30)":                        "-++-++",
		"TIME ( 08:30 - 18:30 )":                  "-++-++",
		"time(18:30-8:30)":                        "+--+--",
		"time(9-24)":                              "--+++-",
		"time(0:00-24:00)":                        "++++++",
		"time(5:18:30-1:8:30)":                    "---++-",
		"time(7:0:0-1:0:0) && time(0:0:0-1:0:0)":  "----+-",
		"time(8-8:30 12-13)":                      "+-+-+-",
		"!time(12-13) && time(9-20) || time(8-9)": "++-+-+",
		"!(time(12-13) || time(8-9))":             "---+--",
		"time(7-8 14-15 EST)":                     "--+-+-",
		"time(14:00-14:01 ist)":                   "-+---+",
	} {
		rule, err := ParseTimeRule(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := ""
		for _, at := range times {
			got += map[bool]string{true: "+", false: "-"}[rule.Holds(at)]
		}
		if got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		"", "time()", "time(8)", "time(25-3)", "time(8:60-9:00)", "time(8:1:0-1:1:0)", "time(1:8:00-9:00)", "time(8-9 XYZ)", "time(UTC)",
		"time(8-9", "(time(8-9)", "time(8-9) &&", "time(8-9) time(9-10)", "time(8-9) & time(9-10)", strings.Repeat("!", 5000) + "time(8-9)",
	} {
		if _, err := ParseTimeRule(text); err == nil {
			t.Errorf("%.40q is accepted", text)
		}
	}
}

func TestAnAbbreviationMeansTheSitesOwnZoneFirst(t *testing.T) {
	rule, _ := ParseTimeRule("time(8-9 CST)")
	china := time.FixedZone("CST", 8*3600)
	if !rule.Holds(friday(0, 0).In(china)) || rule.Holds(friday(0, 0)) || !rule.Holds(friday(14, 0)) {
		t.Error("CST is not China's in China, and America's elsewhere")
	}
}

// read gives each setting of /c/top as "KEY=value@file:line". Only RC keys matter.
func read(files map[string]string, now time.Time) (settings string, problems []string) {
	r := Reader{
		Path: "/c/top", Now: now, Folder: "/other", Matters: func(line string) bool { return strings.HasPrefix(line, "RC") },
		Read: func(path string) ([]byte, error) {
			if text, ok := files[path]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		},
	}
	all, found := r.Settings([]byte(files[r.Path]))
	for _, s := range all {
		settings += fmt.Sprintf("%s=%s@%s:%d ", s.Key, s.Value, s.File, s.Line)
	}
	for _, p := range found {
		problems = append(problems, p.String())
	}
	return strings.TrimSpace(settings), problems
}

func TestBranches(t *testing.T) {
	files := map[string]string{"/c/night": "A=night", "/c/top": `# if 8-12 is the morning
#if time(8-12) # morning
  #if time(8-9)
A=early
  #else
A=late
  #endif
#elif time(8-18)
A=x \
#if time(12-13)
lunch \
#endif
y
#else
#INCLUDE "night"
#endif
#if time permits, say more
#else there is nothing`}
	for hour, want := range map[int]string{8: "A=early@/c/top:4", 9: "A=late@/c/top:6", 12: "A=x lunch y@/c/top:9", 13: "A=x y@/c/top:9", 18: "A=night@/c/night:1"} {
		if got, problems := read(files, friday(hour, 0)); got != want || problems != nil {
			t.Errorf("at %d: %s and %q, want %s", hour, got, problems, want)
		}
	}
}

func TestIncludesAndBrokenDirectives(t *testing.T) {
	files := map[string]string{
		"/c/d/a": "\ufeffA=1\r\n#include \"../b\"\r\n", "/c/b": "\nB=2", "/other/far": "F=1",
		"/c/loop": `#INCLUDE "top"`, "/c/bad": "\nRC 1", "/c/open": "#if time(1-2)\nB=1", "/c/close": "#endif",
	}
	for i := range 20 {
		files[fmt.Sprint("/c/deep", i)] = fmt.Sprintf(`#INCLUDE "deep%d"`, i+1)
	}
	for top, want := range map[string][]string{
		"#INCLUDE \"d/a\" # why\nC=3\n#INCLUDE \"/c/b\"": {"A=1@/c/d/a:1 B=2@/c/b:2 C=3@/c/top:2 B=2@/c/b:2"},
		`#INCLUDE "far"`:                                    {"F=1@/other/far:1"},
		"/*\n#INCLUDE \"gone\"\n*/":                         {""},
		"#if time(1-2)\n#INCLUDE \"x\"\n#endif":             {"", `/c/top:2: error: #INCLUDE "x": the file cannot be read`},
		`#INCLUDE "loop"`:                                   {"", `/c/loop:1: error: #INCLUDE "top": the file includes itself`},
		`#INCLUDE "deep0"`:                                  {"", `/c/deep15:1: error: #INCLUDE "deep16": includes may nest only 16 deep`},
		`#INCLUDE "bad"`:                                    {"", "/c/bad:2: error: this line is not"},
		`#Include "all" in HOSTS to use the cloud`:          {""},
		`#INCLUDE "b" for the night`:                        {"B=2@/c/b:2"},
		`#INCLUDE "/c/gone" for the night`:                  {"", "/c/top:1: warning: this is taken for a comment"},
		"#INCLUDE /c/b":                                     {"", "/c/top:1: warning: this is taken for a comment"},
		"#INCLUDE \"open\"\nA=1":                            {"A=1@/c/top:2", "/c/open:1: warning: this #if has no #endif"},
		"#if time(0-1)\n#INCLUDE \"close\"\n#endif":         {"", "/c/close:1: warning: this line is taken for a comment"},
		"#if time(25-1)\nA=1\n#else\nA=2\n#endif":           {"A=2@/c/top:4", "/c/top:1: warning: this time rule cannot be read"},
		"#if tim(1-2)\n#if time(1-2)\nRC=1\n#endif\n#endif": {"", "/c/top:1: error: this time rule cannot be read"},
		"#if time(1-2)\n#else\n#else\nRC=1\n#endif":         {"", "/c/top:3: error: this branch comes after the #else"},
	} {
		files["/c/top"] = top
		if got, problems := read(files, friday(0, 0)); got != want[0] || !slices.EqualFunc(problems, want[1:], strings.HasPrefix) {
			t.Errorf("%q: %q and %q, want %q", top, got, problems, want)
		}
	}
}

func TestIncludesCannotMultiply(t *testing.T) {
	files := map[string]string{"/c/top": `#INCLUDE "0"`, "/c/12": ""}
	for i := range 12 {
		files[fmt.Sprint("/c/", i)] = strings.Repeat(fmt.Sprintf("#INCLUDE \"%d\"\n", i+1), 10)
	}
	if _, problems := read(files, friday(0, 0)); len(problems) == 0 || !strings.Contains(problems[0], "only 1000 includes") {
		t.Errorf("the problems are %.300q", problems)
	}
}

func FuzzDirectives(f *testing.F) {
	f.Add("#if !(time(1:2:3-4:5:6 UTC)||time(1-2))&&time(3-4)\nA=1\n#elif time(\n#INCLUDE \"top\"\n#else\n#endif\n#endif")
	f.Fuzz(func(t *testing.T, text string) {
		if _, problems := read(map[string]string{"/c/top": text}, friday(1, 0)); len(problems) > maxProblems+1 {
			t.Fatalf("%d problems", len(problems))
		}
	})
}
