package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAFileAndAStreamGiveTheSameText(t *testing.T) {
	for name, c := range map[string]struct{ data, want string }{
		"empty":                {"", ""},
		"one byte":             {"a", "a"},
		"UTF-8":                {"é\r\n", "é\r\n"},
		"UTF-8 with a mark":    {"\ufeffé", "é"},
		"a mark alone":         {"\ufeff", ""},
		"a mark further on":    {"a\ufeff", "a\ufeff"},
		"Latin-1":              {"caf\xe9", "caf\xe9"},
		"Latin-1 after a mark": {"\ufeffcaf\xe9", "caf\xe9"},
		"UTF-16 LE":            {"\xff\xfea\x00\xe9\x00", "aé"},
		"UTF-16 BE":            {"\xfe\xff\x00a\x00\xe9", "aé"},
		"UTF-16 cut short":     {"\xff\xfea\x00b", "a\ufffd"},
		"UTF-16 with no mark":  {"a\x00b\x00", "a\x00b\x00"},
		"UTF-16 that grows":    {"\xff\xfe" + strings.Repeat("\xac\x20", 5000), strings.Repeat("€", 5000)},
	} {
		if got := Decode([]byte(c.data)); string(got) != c.want {
			t.Errorf("%s: Decode gives %q, want %q", name, got, c.want)
		}
		got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(c.data))))
		if string(got) != c.want || err != nil {
			t.Errorf("%s: the reader gives %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestUnixTextHasOneKindOfLineEnd(t *testing.T) {
	if got, want := UnixText([]byte("\ufeffa\r\nb\rc\n\xe9")), "a\nb\nc\n\xe9"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
