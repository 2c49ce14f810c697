package scheduler

import (
	"strings"
	"unicode"
)

// MaxReason is the most bytes in the Reason of a job or a host.
const MaxReason = 200

// OneLine makes a Reason of whatever a scheduler has printed: one line of
// printable text, cut short with "..." if it is over [MaxReason].
func OneLine(text string) string {
	const more = "..."
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := strings.Join(words, " ")
	if len(line) > MaxReason {
		return strings.ToValidUTF8(line[:MaxReason-len(more)], "") + more
	}
	return strings.Clone(line) // a single word would keep all of the text in memory
}
