package admin

import (
	"testing"
	"time"
)

func TestBrief(t *testing.T) {
	for span, want := range map[time.Duration]string{
		-time.Second: "0s", 999 * time.Millisecond: "0s", 59 * time.Second: "59s", time.Minute: "1m", 61 * time.Second: "1m1s",
		time.Hour + 59*time.Second: "1h", 125 * time.Minute: "2h5m", 26*time.Hour + time.Minute: "1d2h",
	} {
		if got := brief(span); got != want {
			t.Errorf("brief(%v) = %q, want %q", span, got, want)
		}
	}
}
