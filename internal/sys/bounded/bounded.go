// Package bounded reads whole files and HTTP replies, up to a limit.
package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// MiB is the unit of a limit.
const MiB = 1 << 20

// TooLargeError is the limit, in bytes, that a file is over.
type TooLargeError int

func (e TooLargeError) Error() string {
	return fmt.Sprintf("the file is over the limit of %d MiB", int(e)/MiB)
}

// ReadFile is [os.ReadFile], but refuses a file of more bytes than the limit,
// and a pipe or a device, which could block for ever. Its error is an [*os.PathError].
func ReadFile(path string, limit int) ([]byte, error) {
	refusal := func(cause error) error { return &os.PathError{Op: "read", Path: path, Err: cause} }
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, refusal(errors.New("it is not a regular file"))
	case info.Size() > int64(limit):
		return nil, refusal(TooLargeError(limit))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := text.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return nil, err
	}
	if text.Len() > limit { // it has grown since
		return nil, refusal(TooLargeError(limit))
	}
	return text.Bytes(), nil
}
