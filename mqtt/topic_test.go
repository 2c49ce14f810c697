package mqtt

import (
	"strings"
	"testing"
)

func TestTopics(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{errorTopic("lab", "aws"), "ebroker/lab/errors/aws"},
		{hostTopic("lab.example", "aws", "i-0a_b"), "ebroker/lab.example/hosts/aws/i-0a_b"},
		{hostTopic("a/b", "+", "/vm #1"), "ebroker/a%2Fb/hosts/%2B/%2Fvm%20%231"},
		{statusTopic("100%"), "ebroker/100%25/status"},
		{ErrorFilter("#", ""), "ebroker/%23/errors/+"},
		{ErrorFilter("lab", "+"), "ebroker/lab/errors/%2B"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzNamesStayApart(f *testing.F) {
	long := strings.Repeat("x", 70_000)
	for _, pair := range [][2]string{{"a/b", "a%2Fb"}, {"a b", "a+b"}, {"\x00", "\xff"}, {long, long + "y"}, {long, level(long)}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		got := level(a)
		unsafe := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("/+#$*>", r) }
		if len(got) > maxLevel || strings.ContainsFunc(got, unsafe) {
			t.Errorf("level(%q) = %q", a, got)
		}
		if a != b && got == level(b) {
			t.Errorf("%q and %q share the level %q", a, b, got)
		}
	})
}
