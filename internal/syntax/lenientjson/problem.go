package lenientjson

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fault is a kind of problem.
type Fault int

// The faults. All but BadValue leave a result that can be used.
const (
	// BadValue is a value of the wrong type, or out of its type's range.
	BadValue Fault = iota
	DuplicateKey
	UnknownKey
	// Unfilled is a placeholder that an installer should have replaced. A
	// string keeps the text; a field of any other type is left as it was.
	Unfilled
)

// Problem is something wrong with a value that is valid JSON.
type Problem struct {
	Fault Fault
	Line  int
	// Key is the path to the value, as in "Overrides[2].SubnetId".
	Key string
	// Message stands alone: it names the key.
	Message string
}

// IsError tells a problem that should refuse the file from one that should warn.
func (p Problem) IsError() bool { return p.Fault == BadValue }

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

// Nearest returns the known name that name is most likely a slip for, or "" if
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
