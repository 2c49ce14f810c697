package scheduler_test

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestAReasonIsOneShortLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "",
		"bad \r\n\tdisk\x1b[0m\xff": "bad disk [0m\uFFFD",
		strings.Repeat("a", 200):    strings.Repeat("a", 200),
		strings.Repeat("é", 101):    strings.Repeat("é", 98) + "...",
	} {
		if got := scheduler.OneLine(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
