package lsfmodel

import (
	"strconv"
	"strings"
)

// wildcardMatch compares a name with a pattern in which "*" is any text, and
// "[1-4,7]" or "[1:4]" is one of those numbers.
func wildcardMatch(pattern, name string) bool {
	if !strings.ContainsAny(pattern, "*[") {
		return pattern == name
	}
	// reached[i] says that the pattern so far matches name[:i].
	reached := make([]bool, len(name)+1)
	reached[0] = true
	for pattern != "" {
		piece := pattern[:1]
		if piece == "[" {
			piece = pattern[:max(strings.IndexByte(pattern, ']'), 0)+1]
		}
		pattern = pattern[len(piece):]
		for end := len(name); end >= 0; end-- {
			reached[end] = reaches(reached, piece, name[:end])
		}
	}
	return reached[len(name)]
}

// reaches reports whether piece matches the rest of text from a place that was reached.
func reaches(reached []bool, piece, text string) bool {
	if piece != "*" && len(piece) == 1 {
		return strings.HasSuffix(text, piece) && reached[len(text)-1]
	}
	for start := range len(text) + 1 {
		if reached[start] && (piece == "*" || inRanges(piece[1:len(piece)-1], text[start:])) {
			return true
		}
	}
	return false
}

// inRanges takes a number to be as wide as the start of its range, as in "01-12".
func inRanges(ranges, digits string) bool {
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return false
	}
	for span := range strings.SplitSeq(strings.ReplaceAll(ranges, ":", "-"), ",") {
		from, to, ranged := strings.Cut(span, "-")
		if !ranged {
			to = from
		}
		low, lowErr := strconv.ParseUint(from, 10, 64)
		high, highErr := strconv.ParseUint(to, 10, 64)
		if lowErr == nil && highErr == nil && low <= n && n <= high && len(digits) == max(len(from), len(strconv.FormatUint(n, 10))) {
			return true
		}
	}
	return false
}

// hostMatch ignores letter case, and a domain that only one side has.
func hostMatch(pattern, host string) bool {
	pattern, host = strings.ToLower(pattern), strings.ToLower(host)
	shortPattern, _, patternHasDomain := strings.Cut(pattern, ".")
	shortHost, _, hostHasDomain := strings.Cut(host, ".")
	if patternHasDomain != hostHasDomain && shortPattern != "*" {
		return wildcardMatch(shortPattern, shortHost) || wildcardMatch(pattern, host)
	}
	return wildcardMatch(pattern, host)
}

// prefixMatch says whether a pattern matches a name of which only the start is known.
func prefixMatch(pattern, prefix string) Answer {
	pattern, prefix = strings.ToLower(pattern), strings.ToLower(prefix)
	stem := pattern
	if i := strings.IndexAny(pattern, "*["); i >= 0 {
		stem = pattern[:i]
	}
	switch {
	case strings.HasSuffix(pattern, "*") && wildcardMatch(pattern, prefix):
		return Yes
	case prefix != "" && strings.HasPrefix(stem, prefix):
		return Maybe
	case strings.Contains(pattern, "*") && (strings.HasPrefix(stem, prefix) || strings.HasPrefix(prefix, stem)):
		return Maybe
	}
	return No
}
