package gridengine

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxElement is how much is kept of a tag and its text.
const maxElement = 256 << 10

var errCutShort = errors.New("its output is cut short")

// element is a tag and the text after it. It is valid until the next is read.
type element struct {
	// name begins with "/" in an end tag.
	name, attributes, raw []byte
	clipped               bool
}

// scan visits every tag inside a document's root, which is one of roots.
//
// Grid Engine's XML is not well formed: it passes on whatever bytes a user puts
// in a request, and one such job would stop encoding/xml. It does always escape
// "<", so that is all that scan relies on.
func scan(r io.Reader, visit func(*element) error, roots ...string) error {
	in := bufio.NewReaderSize(r, maxElement)
	var (
		e          element
		root, tail string
		depth      int
	)
	// What comes before the first tag is a login banner, or nothing.
	for err := e.read(in); err == nil; {
		err = e.read(in)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		switch {
		case len(e.name) == 0 || e.name[0] == '?':
		case root == "":
			root = string(e.name)
			if !slices.Contains(roots, root) {
				return fmt.Errorf("its output is a <%.40s>, where a <%s> was expected", root, roots[0])
			}
			tail, depth = "/"+root, 1
		case string(e.name) == root:
			depth++
		case string(e.name) == tail:
			depth--
			if depth == 0 {
				return nil
			}
		default:
			if err := visit(&e); err != nil {
				return err
			}
		}
	}
	return errCutShort
}

// read takes all up to the next "<".
func (e *element) read(in *bufio.Reader) error {
	piece, err := in.ReadSlice('<')
	e.clipped = errors.Is(err, bufio.ErrBufferFull)
	if e.clipped {
		piece = bytes.Clone(piece)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('<')
		}
	}
	tag, raw, whole := bytes.Cut(bytes.TrimSuffix(piece, []byte("<")), []byte(">"))
	if !whole {
		tag = nil
	}
	e.name, e.attributes, _ = bytes.Cut(tag, []byte(" "))
	e.raw = raw
	return err
}

// "%lt;" is how 8.1.9 spells "&lt;".
var entities = strings.NewReplacer("&lt;", "<", "%lt;", "<", "&gt;", ">", "&amp;", "&", "&quot;", `"`, "&apos;", "'")

func unescape(b []byte) string {
	if bytes.IndexByte(b, ';') < 0 {
		return string(b)
	}
	return entities.Replace(string(b))
}

func (e *element) text() string { return unescape(bytes.TrimSpace(e.raw)) }

// attribute is "" where the tag has none of that name.
func (e *element) attribute(name string) string {
	for rest := e.attributes; ; {
		key, after, _ := bytes.Cut(rest, []byte("="))
		if len(after) == 0 {
			return ""
		}
		var value []byte
		value, rest, _ = bytes.Cut(after[1:], after[:1])
		if string(bytes.TrimSpace(key)) == name {
			return unescape(value)
		}
	}
}
