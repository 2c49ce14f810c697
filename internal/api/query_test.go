package api

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzParseQuery(f *testing.F) {
	for _, seed := range []string{"", "provider=a%2Fb&job=17[3]", "section=templates+instances&by=account,provider", "since=2026-01-05T10:00:00.5%2B01:00", "%zz;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := ParseQuery(raw)
		if err != nil {
			return
		}
		if again, err := ParseQuery(q.encode()); err != nil || !cmp.Equal(again, q) {
			t.Errorf("%q is written as %q, and read back as %+v, %v", raw, q.encode(), again, err)
		}
	})
}
