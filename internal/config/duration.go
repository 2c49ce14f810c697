package config

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
)

const day = 24 * time.Hour

// forEver stands for the huge values that sites write to mean "never". Sums
// and small multiples of it do not overflow.
const forEver = 3650 * day

var (
	durationTerm = regexp.MustCompile(`^([\d.]+)\s*([a-z]+)\s*`)
	timeUnits    = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
	}
)

// ParseDuration reads a time such as "500ms", "20s", "1h30m" or "2d", or a bare
// number of the given unit. With a unit of 0, only 0 may be bare. The result
// is never negative, and is cut to ten years.
func ParseDuration(text string, unit time.Duration) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%.60q is negative; a time is 0 or more", text)
	}
	malformed := fmt.Errorf("%.60q is not a time; write one such as 500ms, 20s, 5m, 2h or 1d", text)
	if n, err := lenientjson.ParseFloat(text); err == nil && (unit != 0 || n == 0) {
		return sumOf(text, n, n*float64(unit))
	}
	var largest, total float64
	for rest := strings.ToLower(text); ; {
		m := durationTerm.FindStringSubmatch(rest)
		if m == nil {
			return 0, malformed
		}
		n, err := lenientjson.ParseFloat(m[1])
		if err != nil || timeUnits[m[2]] == 0 {
			return 0, malformed
		}
		largest, total = max(largest, n), total+n*float64(timeUnits[m[2]])
		rest = rest[len(m[0]):]
		if rest == "" {
			return sumOf(text, largest, total)
		}
	}
}

// sumOf refuses a number that LSF could not hold, and a time so short that it
// would pass for 0, which often means "never".
func sumOf(text string, largest, nanoseconds float64) (time.Duration, error) {
	if largest > math.MaxInt32 || nanoseconds > 0 && nanoseconds < float64(time.Millisecond) {
		return 0, fmt.Errorf("%.60q is out of range for a time", text)
	}
	return time.Duration(math.Round(min(nanoseconds, float64(forEver)))), nil
}
