package admin

import (
	"strconv"
	"time"
)

const day = 24 * time.Hour

// brief gives a length of time in its two largest units, as in "1d2h".
func brief(d time.Duration) string {
	two := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		rest := int(d % large / small)
		return strconv.Itoa(int(d/large)) + largeName + when(rest > 0, strconv.Itoa(rest)+smallName)
	}
	switch {
	case d >= day:
		return two(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return two(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return two(time.Minute, "m", time.Second, "s")
	}
	return max(d, 0).Truncate(time.Second).String()
}

// stamp gives a time in the local zone, in one word, as bhosts does.
func stamp(t time.Time) string {
	return when(!t.IsZero(), t.Local().Format("2006-01-02T15:04:05MST"))
}

// stamped gives some words and then a time, or nothing where there is no time.
func stamped(words string, t *time.Time) string {
	if t == nil {
		return ""
	}
	return join(" ", words, stamp(*t))
}
