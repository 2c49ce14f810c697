package lsfconf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// Setting is one KEY=value.
type Setting struct {
	// Key is in upper case.
	Key string
	// Value is trimmed, and has lost any quotes that stood round all of it.
	Value string
	Line  int
	File  string
}

// Settings are in the order written, with any duplicates.
type Settings []Setting

// Get finds the last setting with the key, in any letter case.
func (all Settings) Get(key string) (Setting, bool) {
	for _, s := range slices.Backward(all) {
		if strings.EqualFold(s.Key, key) {
			return s, true
		}
	}
	return Setting{}, false
}

var (
	keyName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// Sites source lsf.conf from shells.
	export = regexp.MustCompile(`^export\s+([A-Za-z_])`)
)

// ParseSettings reads a file of KEY=value lines.
func ParseSettings(data []byte) (Settings, []problem.Problem) { return Reader{}.Settings(data) }

// Settings reads a file of KEY=value lines.
func (r Reader) Settings(data []byte) (Settings, []problem.Problem) {
	p := parser{Reader: r}
	var all Settings
	for _, l := range p.lines(data) {
		exported := export.MatchString(l.text)
		if exported {
			l.text = export.ReplaceAllString(l.text, "$1")
		}
		s, ok := cutSetting(l)
		switch {
		case !ok && exported && !strings.Contains(l.text, "="):
		case !ok:
			p.strayf(l, `this line is not KEY=value; mend it, or start it with "#"`)
		case strings.HasPrefix(s.Value, `"`) && strings.Count(s.Value, `"`) == 1,
			strings.HasPrefix(s.Value, `'`) && strings.Count(s.Value, `'`) == 1:
			p.strayf(l, "the value of %s opens a quote and does not close it", s.Key)
		case strings.IndexAny(s.Value, "‘’“”„") == 0:
			p.strayf(l, `the value of %s is in curly quotes; use plain double quotes (")`, s.Key)
		default:
			all = append(all, s)
		}
	}
	return all, p.sorted()
}

func cutSetting(l line) (Setting, bool) {
	key, value, found := strings.Cut(l.text, "=")
	key = trim(key)
	if !found || !keyName.MatchString(key) {
		return Setting{}, false
	}
	return Setting{strings.ToUpper(key), unquote(trim(value)), l.number, l.file}, true
}

func unquote(value string) string {
	for _, quote := range []string{`"`, `'`} {
		if inner, ok := strings.CutPrefix(value, quote); ok {
			if inner, after, closed := strings.Cut(inner, quote); closed && after == "" {
				return trim(inner)
			}
		}
	}
	return value
}

// List splits a value at spaces and commas, and drops quotes and parentheses.
func List(value string) []string {
	return slices.Collect(strings.FieldsFuncSeq(value, func(r rune) bool { return blank(r) || strings.ContainsRune(`,"'()`, r) }))
}
