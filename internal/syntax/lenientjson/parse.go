package lenientjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
)

// The limits on a file.
const (
	MaxSize  = 16 << 20
	MaxDepth = 64
)

// ReadFile is [bounded.ReadFile] for configuration, whose limit is [MaxSize].
func ReadFile(path string) ([]byte, error) { return bounded.ReadFile(path, MaxSize) }

// Parse reads one value from UTF-8, or from UTF-16 with a byte order mark. Its
// error is a [*SyntaxError].
func Parse(data []byte) (*Value, error) { return ParseWithin(data, MaxSize) }

// ParseWithin is [Parse] with another limit than [MaxSize].
func ParseWithin(data []byte, limit int) (*Value, error) {
	if len(data) > limit {
		return nil, &SyntaxError{1, bounded.TooLargeError(limit).Error()}
	}
	text, err := tidy(textfile.UnixText(data))
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, &SyntaxError{1, "the file is empty"}
	}
	if bareMembers.Match(text) {
		text = slices.Concat([]byte("{"), text, []byte("}"))
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, explain(err)
	}
	var ends lineEnds
	for i, c := range text {
		if c == '\n' {
			ends = append(ends, i)
		}
	}
	return ends.convert(root), nil
}

// bareMembers matches an object without its braces, such as a block that an
// installer was meant to paste into a file.
var bareMembers = regexp.MustCompile(`^\s*"[^"]*"\s*:`)

// explain adds to the parser's complaint the mistake that usually causes it.
func explain(err error) *SyntaxError {
	e := &SyntaxError{1, err.Error()}
	cause := errors.Unwrap(err)
	if _, err := fmt.Sscanf(e.Cause, "hujson: line %d,", &e.Line); err != nil || cause == nil {
		return e
	}
	e.Cause = cause.Error()
	switch {
	case errors.Is(cause, io.ErrUnexpectedEOF):
		e.Cause = "the file ends before its value does; is it cut short?"
	case strings.HasPrefix(e.Cause, "invalid literal"):
		e.Cause = "a value is not valid JSON"
	case strings.Contains(e.Cause, "expecting ','"):
		e.Cause += "; is a comma or a bracket missing before it?"
	case strings.Contains(e.Cause, "after top-level value"):
		e.Cause += "; a file holds one value, so look for a bracket too many"
	}
	return e
}

// lineEnds are the offsets of a text's newlines.
type lineEnds []int

func (ends lineEnds) convert(from hujson.Value) *Value {
	before, _ := slices.BinarySearch(ends, from.StartOffset)
	v := &Value{Line: before + 1}
	switch from := from.Value.(type) {
	case *hujson.Object:
		v.Kind = Object
		for _, m := range from.Members {
			name := ends.convert(m.Name)
			v.Members = append(v.Members, Member{strings.TrimSpace(name.Text), name.Line, ends.convert(m.Value)})
		}
	case *hujson.Array:
		v.Kind = Array
		for _, item := range from.Elements {
			v.Items = append(v.Items, ends.convert(item))
		}
	case hujson.Literal:
		v.Kind = literalKinds[from.Kind()]
		if v.Kind != Null {
			v.Text = from.String()
		}
	}
	return v
}

var literalKinds = map[hujson.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String}
