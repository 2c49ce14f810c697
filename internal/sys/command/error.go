package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode"
)

// Error is a run that failed. Its text is one line, without control characters.
type Error struct {
	// Command is the program and the first of its arguments.
	Command string
	// ExitCode is -1 unless the failure is the program's own exit status.
	ExitCode int
	// Stderr is the end of what the program printed there, as it was printed.
	Stderr string
	// Err is the cause. After a time-out it is a [context.DeadlineExceeded].
	Err error
}

func (e *Error) Error() string {
	text := e.Command + ": " + e.Err.Error()
	if said := strings.TrimSpace(e.Stderr); said != "" {
		text += ": " + said
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.ToValidUTF8(strings.Join(words, " "), "\uFFFD")
}

func (e *Error) Unwrap() error { return e.Err }

func (c Command) failure(cause error, stderr string) *Error {
	const shownArgs = 3
	e := &Error{Command: c.Path, ExitCode: -1, Stderr: stderr, Err: cause}
	for _, arg := range c.Args[:min(len(c.Args), shownArgs)] {
		e.Command += " " + arg
	}
	if len(c.Args) > shownArgs {
		e.Command += " ..."
	}
	if exit, ok := errors.AsType[*exec.ExitError](cause); ok {
		e.ExitCode = exit.ExitCode()
	}
	return e
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("did not finish within %s, and was killed", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// explainStart says what to do about the kernel's least helpful errors.
func explainStart(path string, err error) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if !ok || pathErr.Op != "fork/exec" {
		return err
	}
	info, statErr := os.Stat(path)
	hint := ""
	switch {
	case statErr != nil || info.IsDir():
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script needs a first line such as #!/bin/sh"
	case errors.Is(err, syscall.ENOENT):
		hint = "; check the interpreter on its #! line, and that its lines do not end in CRLF"
	case errors.Is(err, syscall.EACCES) && info.Mode()&0o111 == 0:
		hint = "; make it executable"
	}
	return fmt.Errorf("cannot be started: %w%s", pathErr.Err, hint)
}

// maxStderr is how much of stderr is kept. It is the end that tells the cause.
const maxStderr = 2 << 10

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - maxStderr; extra > 0 {
		t.kept, t.cut = append(t.kept[:0], t.kept[extra:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	if t.cut {
		return "..." + string(t.kept)
	}
	return string(t.kept)
}
