// Package textfile turns a file's bytes into text. A byte order mark is dropped,
// and the UTF-16 that it announces, as PowerShell writes it, becomes UTF-8. All
// other bytes pass unchanged, so a password in Latin-1 still works.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode gives the text of a whole file.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), data) // it cannot fail: broken UTF-16 becomes U+FFFD
	return text
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// UnixText is [Decode], with each CRLF and each bare CR made a newline.
func UnixText(data []byte) string { return lineEnds.Replace(string(Decode(data))) }

// NewReader gives the text of a stream.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }
