package fleet

import (
	"regexp"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	// autopsiesPerHour is how many consoles are read for one template.
	autopsiesPerHour = 3
	// consoleBytes is how much of the end of a console is kept.
	consoleBytes = 4096
	redacted     = "[removed]"
)

// startAutopsy reports a host that did not join. For a few of each template
// the report, and the terminate, wait for the host's console.
func (f *Fleet) startAutopsy(h *host) {
	if v := h.template; v != nil {
		if f.now.Sub(v.autopsiesSince) > time.Hour {
			v.autopsies, v.autopsiesSince = 0, f.now
		}
		if v.autopsies < autopsiesPerHour {
			v.autopsies++
			f.edit(h).Autopsy = true
			return
		}
	}
	f.reportTimeout(h)
}

func (f *Fleet) reportTimeout(h *host) *Error {
	return f.reportHost(h, providers.Timeout, "HostTimeout", h.Reason+", and is returned")
}

// ConsoleRead takes the answer to a console call. The text is empty where the
// console could not be read.
func (f *Fleet) ConsoleRead(call ConsoleCall, text string) {
	h := f.host(call.Provider, call.Instance.ID)
	if h == nil || !h.Autopsy {
		return
	}
	f.edit(h)
	h.Autopsy, h.autopsy = false, false
	f.reportTimeout(h).Console = tail(h.redact(text), consoleBytes)
}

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

// redact removes what looks secret from a host's boot output. A boot script
// that traces itself prints its variables, so their values go wherever they stand.
func (h *host) redact(text string) string {
	text = tail(text, 16*consoleBytes)
	if h.template != nil {
		for _, v := range h.template.UserData {
			if len(v.Value) >= 4 && secretVariable.MatchString(v.Key) {
				text = strings.ReplaceAll(text, v.Value, redacted)
			}
		}
	}
	for _, s := range secretTexts {
		text = s.pattern.ReplaceAllString(text, s.with)
	}
	return text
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
