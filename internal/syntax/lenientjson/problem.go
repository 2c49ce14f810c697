package lenientjson

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
)

// SyntaxError says why text is not JSON. It quotes no value, since a value may
// be a secret.
type SyntaxError struct {
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// placeholders are the marks of the tools that write sites' files.
const placeholders = `\{\{[^{}\n]*\}\}` + // Jinja and Go templates
	`|<%.*?%>` + // ERB
	`|\$\{[A-Za-z_][\w.:]*\}` + // Terraform and envsubst
	`|%[A-Z][A-Z0-9_]{2,}%|@[A-Z][A-Z0-9_]{2,}@|\b_[A-Z][A-Z0-9_]+[A-Z0-9]_\b` + // sed
	`|<[A-Za-z][\w .-]*>|\b[a-z]+-[xX]{6,}\b` // manuals

var placeholder = regexp.MustCompile(placeholders)

// Placeholder returns the first unfilled placeholder in text, such as
// "%CFN_SUBNET%" or "{{ image }}", or "" if there is none.
func Placeholder(text string) string {
	if !strings.ContainsAny(text, "{<%_@xX") {
		return ""
	}
	return placeholder.FindString(text)
}

// Nearest returns the known name that name is most likely a misspelling of, or "" if
// none is close.
func Nearest(name string, known []string) string {
	const longest = 100 // the distance takes quadratic time
	if len(name) > longest {
		return ""
	}
	plain := strings.NewReplacer("_", "", "-", "", " ", "")
	name = plain.Replace(strings.ToLower(name))
	nearest, least := "", min(len(name)/3+1, 4)+1
	for _, k := range known {
		d := levenshtein.ComputeDistance(name, plain.Replace(strings.ToLower(k)))
		if d < least && d < len(name) {
			nearest, least = k, d
		}
	}
	return nearest
}
