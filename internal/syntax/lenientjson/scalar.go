package lenientjson

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// decimal leaves out what strconv takes and no one means: Inf, NaN, 0x1p4, 1_0.
var decimal = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)

// ParseFloat reads a finite decimal number, which may be padded.
func ParseFloat(text string) (float64, error) {
	text = strings.TrimSpace(text)
	if !decimal.MatchString(text) {
		return 0, fmt.Errorf("%s is not a number; write plain digits, as in 1500 or 0.25", quote(text))
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, outOfRange(text)
	}
	return f, nil
}

// ParseInt reads a whole number, which may be padded or end in ".0".
func ParseInt(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(withoutPointZero(text), 10, 64); err == nil {
		return n, nil
	}
	f, err := ParseFloat(text)
	if err != nil || f != math.Trunc(f) {
		return 0, fmt.Errorf("%s is not a whole number; write plain digits, as in 1500", quote(text))
	}
	const exact = 1 << 53
	if math.Abs(f) >= exact {
		return 0, outOfRange(text)
	}
	return int64(f), nil
}

// ParseBool reads true, yes, Y, on or 1, and their opposites, in any letter case.
func ParseBool(text string) (bool, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(withoutPointZero(text)) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is not a Boolean; write true or false, Y or N, or 1 or 0", quote(text))
}

func withoutPointZero(number string) string {
	if whole, fraction, ok := strings.Cut(number, "."); ok && whole != "" && strings.Trim(fraction, "0") == "" {
		return whole
	}
	return number
}

func outOfRange(text string) error { return fmt.Errorf("%s is out of range", quote(text)) }
