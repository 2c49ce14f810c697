package faults

import (
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/templates"
)

const (
	// consoleBytes is how much of the end of a console is kept.
	consoleBytes = 4096
	redacted     = "[removed]"
)

// secretName matches the name of something that is likely to be secret.
const secretName = `[\w.-]*(?:secret|passw(?:or)?d|passphrase|pwd|token|credential|signature|authorization|key|sig)[\w.-]*`

var (
	secretVariable = regexp.MustCompile(`(?i)^` + secretName + `$`)
	secretTexts    = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`), redacted},
		{regexp.MustCompile(`(?i)(://)[^/\s@]+@`), "${1}" + redacted + "@"},
		{regexp.MustCompile(`(?i)\b(bearer|basic)\s+[\w.~+/=-]{8,}`), "${1} " + redacted},
		{regexp.MustCompile(`(?i)(` + secretName + `["']?[ \t]*[=:][ \t]*)("[^"\n]*"|'[^'\n]*'|[^\s&;]+)`), "${1}" + redacted},
		{regexp.MustCompile(`(?i)(--` + secretName + `[ \t]+)\S+`), "${1}" + redacted},
		{regexp.MustCompile(`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]+\.[\w-]+\.[\w-]+|\bya29\.[\w.-]+`), redacted},
	}
)

// Console gives the end of a host's boot output, without what looks secret. A
// boot script that traces itself prints its variables, so their values are
// removed wherever they stand.
func Console(text string, userData []templates.Pair) string {
	text = tail(text, 16*consoleBytes)
	for _, v := range userData {
		if len(v.Value) >= 4 && secretVariable.MatchString(v.Key) {
			text = strings.ReplaceAll(text, v.Value, redacted)
		}
	}
	for _, s := range secretTexts {
		text = s.pattern.ReplaceAllString(text, s.with)
	}
	return tail(text, consoleBytes)
}

// tail is the whole lines among the last n bytes of text.
func tail(text string, n int) string {
	if len(text) > n {
		text = text[len(text)-n:]
		if _, rest, found := strings.Cut(text, "\n"); found && rest != "" {
			text = rest
		}
	}
	return strings.ToValidUTF8(text, "")
}
