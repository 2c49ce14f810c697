package lsfconf

import (
	"fmt"
	"strings"
)

// Plain is a name or a value as a borrowed host reports it. It leaves only what is
// plain to every scheduler and shell. Any other byte becomes "_" and two hex
// digits, so that "R&D" is "R_26D".
func Plain(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "_%02X", c)
		}
	}
	return b.String()
}
