package table

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestColumnsLineUpWhateverTheyHold(t *testing.T) {
	hosts := New("NAME", "SLOTS", "NOTE")
	hosts.Add("zürich-1", "", "a\tb\nforged")
	hosts.Add("\xff", " ", "\x1b[2J\u202e")
	var got strings.Builder
	if err := hosts.Write(&got); err != nil {
		t.Fatal(err)
	}
	want := `NAME      SLOTS  NOTE
zürich-1  -      a\tb\nforged
\xff      -      \x1b[2J\u202e
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func FuzzOutputIsPrintable(f *testing.F) {
	for _, s := range []string{"plain \"text\" \\ 東京", "\x1b]0;title\a", "\r\n\x7f\u009b", "\xff\xc0", "\u2028\U000e0041"} {
		f.Add(s)
	}
	printable := func(s string) bool {
		return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
	}
	f.Fuzz(func(t *testing.T, s string) {
		if text := Text(s); !printable(text) || printable(s) && text != s {
			t.Errorf("Text(%q) = %q", s, text)
		}

		var line strings.Builder
		if err := JSON(&line, s); err != nil {
			t.Fatal(err)
		}
		var back string
		if err := json.Unmarshal([]byte(line.String()), &back); err != nil {
			t.Fatal(err)
		}
		if !printable(strings.TrimSuffix(line.String(), "\n")) || utf8.ValidString(s) && back != s {
			t.Errorf("JSON(%q) = %q", s, line.String())
		}
	})
}
