package lsfconf

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

func utf16(t testing.TB, order utf.Endianness, text string) string {
	t.Helper()
	encoded, err := utf.UTF16(order, utf.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// checkProblems wants each problem to start as in "3: error: this line".
func checkProblems(t *testing.T, problems []problem.Problem, want ...string) {
	t.Helper()
	var got []string
	for _, p := range problems {
		got = append(got, fmt.Sprintf("%d: %s: %s", p.Line, p.Severity, p.Message))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("problems are %q, want %q", got, want)
	}
}

func TestSettings(t *testing.T) {
	two := Settings{{"A", "é", 1, ""}, {"B", "2", 2, ""}}
	for name, c := range map[string]struct {
		text     string
		want     Settings
		problems []string
	}{
		"empty":             {text: ""},
		"no final newline":  {text: "A=é\nB=2", want: two},
		"padded, any case":  {text: " a\t= é\u00a0\n\u200bb =2 \n", want: two},
		"CRLF and a BOM":    {text: "\ufeffA=é\r\nB=2\r\n", want: two},
		"CR":                {text: "A=é\rB=2\r", want: two},
		"UTF-16 LE":         {text: utf16(t, utf.LittleEndian, "A=é\r\nB=2"), want: two},
		"UTF-16 BE":         {text: utf16(t, utf.BigEndian, "A=é\nB=2"), want: two},
		"quotes":            {text: "A=\"é\"\nB=' 2 '", want: two},
		"export":            {text: "export A=é\nB=2\nexport B", want: two},
		"trailing comments": {text: "A=é# it's so\nB=\"2\" // two", want: two},
		"block comments":    {text: "/* a */ A=é /* b */\nB=2 /* c\nC=3 */\n", want: two},
		"Latin-1 comment":   {text: "A=é # caf\xe9\nB=2", want: two},
		"empty value":       {text: "A=\nB=\"\"", want: Settings{{"A", "", 1, ""}, {"B", "", 2, ""}}},
		"duplicates":        {text: "A=1\nA=2", want: Settings{{"A", "1", 1, ""}, {"A", "2", 2, ""}}},
		"not comments": {
			text: "A=\"x # y\"\nB=x\\#y\nC=http://h/*\nD= //share/x\nE=ls /*.sh",
			want: Settings{{"A", "x # y", 1, ""}, {"B", "x#y", 2, ""}, {"C", "http://h/*", 3, ""}, {"D", "//share/x", 4, ""}, {"E", "ls /*.sh", 5, ""}},
		},
		"inner quotes": {
			text: `A="ssh -o 'X no'"` + "\n" + `B="x" "y"` + "\nC=Tom's # isn't\nD=a=b",
			want: Settings{{"A", "ssh -o 'X no'", 1, ""}, {"B", `"x" "y"`, 2, ""}, {"C", "Tom's", 3, ""}, {"D", "a=b", 4, ""}},
		},
		"continuation":           {text: "\nA=\"x \\ \r\ny\"\nB=2\\", want: Settings{{"A", "x y", 2, ""}, {"B", "2", 4, ""}}},
		"comment within a list":  {text: "A=x \\\n# y \\\nz", want: Settings{{"A", "x z", 1, ""}}},
		"comment does not go on": {text: "# x \\\nA=1 # y \\\nB=2", want: Settings{{"A", "1", 2, ""}, {"B", "2", 3, ""}}},
		"reading goes on": {
			text: "A 1\nB=\"x\n=3\nC=“4”\nD=5\n/* E=6",
			want: Settings{{"D", "5", 5, ""}},
			problems: []string{
				"1: error: this line is not KEY=value", "2: error: the value of B opens a quote", "3: error: this line is not",
				"4: error: the value of C is in curly quotes", "6: error: this comment is never closed",
			},
		},
		"UTF-16 with no BOM": {text: "A\x00=\x001\x00", problems: []string{"1: error: the file is not text"}},
		"directives": {
			text:     "#INCLUDE \"/x\"\n# include this\n#if time(8:00-18:00)\n#if you like",
			problems: []string{"1: warning: #INCLUDE is not followed", "3: warning: time windows"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := ParseSettings([]byte(c.text))
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			checkProblems(t, problems, c.problems...)
		})
	}
}

func TestGetFindsTheLast(t *testing.T) {
	all, _ := ParseSettings([]byte("A=1\na=2\nB=3"))
	if got, ok := all.Get("a"); !ok || got != (Setting{"A", "2", 2, ""}) {
		t.Errorf("got %v, %v", got, ok)
	}
	if got, ok := all.Get("C"); ok {
		t.Errorf("found %v", got)
	}
}

func TestAnErrorSurvivesTheLimitOnProblems(t *testing.T) {
	_, problems := ParseSettings([]byte(strings.Repeat("#INCLUDE \"x\"\n", 1000) + "bad"))
	if len(problems) != maxProblems+1 || !problems[maxProblems].IsError() {
		t.Errorf("%d problems, of which the last is %+v", len(problems), problems[len(problems)-1])
	}
}

func TestList(t *testing.T) {
	if got := List(` a,b  "c" (d@e	f+1), `); !slices.Equal(got, []string{"a", "b", "c", "d@e", "f+1"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzParseSettings(f *testing.F) {
	for _, seed := range []string{"A=1\nB=\"x # y\" # z", "export a = 'b' \\\r\n c", "/* x\n*/ A=\\#//", "\xff\xfeA\x00=\x00", "#if time(\nA=\""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, problems := ParseSettings([]byte(text))
		last := 0
		for _, s := range all {
			if s.Line <= last || s.Line > len(text) || !keyName.MatchString(s.Key) || strings.ContainsAny(s.Value, "\r\n\x00") {
				t.Fatalf("%+v follows line %d", s, last)
			}
			last = s.Line
		}
		decoded, err := Text([]byte(text))
		if err != nil || strings.HasPrefix(decoded, "\ufeff") {
			return
		}
		again, problemsAgain := ParseSettings([]byte(utf16(t, utf.LittleEndian, strings.ReplaceAll(decoded, "\n", "\r\n"))))
		if !slices.Equal(all, again) || !slices.Equal(problems, problemsAgain) {
			t.Fatalf("saved on Windows it gives %+v and %+v, not %+v and %+v", again, problemsAgain, all, problems)
		}
	})
}
