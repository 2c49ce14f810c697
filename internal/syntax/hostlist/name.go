package hostlist

import "strings"

// SameHost compares two host names in any letter case. One may lack the other's
// domain, or the end of it.
func SameHost(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return strings.EqualFold(a, b[:len(a)]) && (len(a) == len(b) || b[len(a)] == '.')
}
