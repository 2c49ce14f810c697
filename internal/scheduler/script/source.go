package script

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// Limits on what is read.
const (
	maxBytes      = 1 << 30
	maxValueBytes = 1 << 20
	maxEntries    = 5_000_000
)

// source is a stream of JSON tokens that knows its line.
type source struct {
	*jsontext.Decoder
	text     io.Reader
	read     int64
	newlines int
	// err is why the text could not be read to its end.
	err error
}

func newSource(r io.Reader) *source {
	s := &source{text: textfile.NewReader(r)}
	// Duplicates are found where it matters, and in any letter case.
	s.Decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

// Read feeds the decoder.
func (s *source) Read(p []byte) (n int, err error) {
	switch {
	case s.read > maxBytes:
		err = fmt.Errorf("the observation is longer than the limit of %d GiB", maxBytes>>30)
	case s.read-s.InputOffset() > maxValueBytes:
		err = fmt.Errorf("a value is longer than the limit of %d MiB", maxValueBytes>>20)
	default:
		n, err = s.text.Read(p)
	}
	s.read += int64(n)
	s.newlines += bytes.Count(p[:n], []byte("\n"))
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// lineAt gives the line of an offset that the decoder has not passed.
func (s *source) lineAt(offset int64) int {
	ahead := s.UnreadBuffer()
	ahead = ahead[min(max(offset-s.InputOffset(), 0), int64(len(ahead))):]
	return 1 + s.newlines - bytes.Count(ahead, []byte("\n"))
}

// line is that of the token last read.
func (s *source) line() int { return s.lineAt(s.InputOffset()) }
