package node

import (
	"regexp"
	"strings"
)

var (
	exportStart = regexp.MustCompile(`(?m)^[ \t;]*export[ \t]`)
	assignment  = regexp.MustCompile(`^(?:[ \t]|\\\r?\n)*([A-Za-z_]\w*)=`)
	wordPart    = regexp.MustCompile("^(?:'([^']*)'|\"([^\"$`\\\\]*)\"|\\\\([^\n])|([^\\s'\"$`\\\\;&|<>()]+))")
)

// exports reads what a boot script exports, without running it. It knows our
// quoted line and IBM's bare ones, and gives up on a statement where a value
// would take a shell to work out.
func exports(script string) map[string]string {
	variables := map[string]string{}
	for {
		start := exportStart.FindStringIndex(script)
		if start == nil {
			return variables
		}
		script = script[start[1]:]
		for m := assignment.FindStringSubmatch(script); m != nil; m = assignment.FindStringSubmatch(script) {
			var value string
			value, script = word(script[len(m[0]):])
			if script != "" && !strings.ContainsAny(script[:1], " \t\r\n;") {
				break
			}
			variables[m[1]] = value
		}
	}
}

// word reads as much of a shell word as is plain text.
func word(text string) (value, rest string) {
	var b strings.Builder
	for m := wordPart.FindStringSubmatch(text); m != nil; m = wordPart.FindStringSubmatch(text) {
		b.WriteString(strings.Join(m[1:], ""))
		text = text[len(m[0]):]
	}
	return b.String(), text
}
