package admin

import (
	"testing"
	"time"
)

func TestBrief(t *testing.T) {
	for _, c := range []struct {
		span time.Duration
		want string
	}{
		{-time.Second, "0s"},
		{999 * time.Millisecond, "0s"},
		{59 * time.Second, "59s"},
		{time.Minute, "1m"},
		{61 * time.Second, "1m1s"},
		{time.Hour + 59*time.Second, "1h"},
		{125 * time.Minute, "2h5m"},
		{26*time.Hour + time.Minute, "1d2h"},
	} {
		if got := brief(c.span); got != c.want {
			t.Errorf("brief(%v) = %q, want %q", c.span, got, c.want)
		}
	}
}
