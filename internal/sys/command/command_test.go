package command

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func sh(script string, args ...string) Command {
	return Command{Path: "sh", Args: append([]string{"-c", script, "sh"}, args...)}
}

func wantError(t *testing.T, err error, parts ...string) Error {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	for _, part := range parts {
		if !strings.Contains(e.Error(), part) {
			t.Errorf("error %q lacks %q", e, part)
		}
	}
	return *e
}

func TestProgramGetsItsInputUnchanged(t *testing.T) {
	t.Setenv("INHERITED", "kept")
	const name = `a b; echo $HOME 'c' *`
	c := sh(`printf '%s|' "$1" "$INHERITED" "$ADDED" "${PWD##*/}"; cat`, name)
	c.Dir, c.Env, c.Stdin = t.TempDir(), []string{"ADDED=new"}, []byte("input")
	got, err := c.Output(t.Context())
	if want := name + "|kept|new|" + filepath.Base(c.Dir) + "|input"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestInputNeedNotBeRead(t *testing.T) {
	c := sh("exit 0")
	c.Stdin = bytes.Repeat([]byte("x"), 1<<20)
	if err := c.Run(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestFailureKeepsOutputStatusAndStderr(t *testing.T) {
	out, err := sh(`echo partial; printf 'no\n\033[31mmaster\377\n' >&2; exit 3`).Output(t.Context())
	e := wantError(t, err, "exit status 3: no [31mmaster\uFFFD")
	if string(out) != "partial\n" || e.ExitCode != 3 || e.Stderr != "no\n\033[31mmaster\377\n" {
		t.Errorf("got output %q, status %d and stderr %q", out, e.ExitCode, e.Stderr)
	}
}

func TestErrorStaysShort(t *testing.T) {
	hosts := strings.Fields(strings.Repeat("host ", 1000))
	e := wantError(t, sh(`yes noise | head -n 100000 >&2; echo the cause >&2; exit 1`, hosts...).Run(t.Context()), "noise the cause")
	if n := len(e.Error()); n > maxStderr+200 || !strings.HasPrefix(e.Stderr, "...") {
		t.Errorf("the error has %d bytes, and its stderr begins %.10q", n, e.Stderr)
	}
}

func TestTimeLimit(t *testing.T) {
	c := sh("sleep 600")
	c.Timeout = 20 * time.Millisecond
	err := c.Run(t.Context())
	if e := wantError(t, err, "did not finish within 20ms"); e.ExitCode != -1 || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got status %d and cause %v", e.ExitCode, e.Err)
	}
}

func TestCancellingKillsTheChildrenToo(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() { ended <- sh(`sleep 600 >"$1" & wait`, fifo).Run(ctx) }()
	held, err := os.Open(fifo) // This waits for the child.
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	_ = held.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(held); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestOutputThatAChildHoldsOpenIsNotWhole(t *testing.T) {
	c := sh("echo half; sleep 600 &")
	c.Timeout = 200 * time.Millisecond
	_, err := c.Output(t.Context())
	wantError(t, err, "did not finish")
}

// ssh's shared connections do this.
func TestChildThatHoldsOnlyStderrIsLeftAlone(t *testing.T) {
	t.Parallel()
	out, err := sh("sleep 600 >/dev/null & echo $!").Output(t.Context())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(out)))
	if err != nil || pid <= 1 {
		t.Fatalf("got %q, %v", out, err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("the child did not live on: %v", err)
	}
}

func TestOutputLimit(t *testing.T) {
	for script, fits := range map[string]bool{"printf 12345": true, "printf 123456": false, "yes": false} {
		c := sh(script)
		c.MaxOutput = 5
		if _, err := c.Output(t.Context()); !fits {
			wantError(t, err, "more than the limit of 5 bytes")
		} else if err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestOutputIsReadWhileTheProgramRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var line string
	err := sh("echo first; sleep 600").Stream(ctx, func(r io.Reader) (err error) {
		defer cancel()
		line, err = bufio.NewReader(r).ReadString('\n')
		return err
	})
	if line != "first\n" || !errors.Is(err, context.Canceled) {
		t.Errorf("read %q, and ended with %v", line, err)
	}
}

func TestUnreadOutputDoesNotBlockTheProgram(t *testing.T) {
	if err := sh("yes | head -n 500000").Stream(t.Context(), func(io.Reader) error { return nil }); err != nil {
		t.Error(err)
	}
}

func TestRejectedOutput(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"echo x":                       "nonsense",
		"echo x; sleep 600":            "nonsense",
		"echo x; echo why >&2; exit 2": "exit status 2: why",
	} {
		wantError(t, sh(script).Stream(t.Context(), func(r io.Reader) error {
			_, _ = r.Read(make([]byte, 1))
			return errors.New("nonsense")
		}), ": "+want)
	}
}

func TestProgramThatCannotStart(t *testing.T) {
	dir := t.TempDir()
	for name, file := range map[string]struct {
		text string
		mode os.FileMode
		want string
	}{
		"plain":   {"#!/bin/sh\n", 0o644, "permission denied; make it executable"},
		"bare":    {"echo never\n", 0o755, "a script needs a first line such as #!/bin/sh"},
		"windows": {"#!/bin/sh\r\n", 0o755, "do not end in CRLF"},
	} {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(file.text), file.mode); err != nil {
			t.Fatal(err)
		}
		wantError(t, Command{Path: path}.Run(t.Context()), path+": cannot be started", file.want)
	}
	if err := (Command{Path: filepath.Join(dir, "absent")}).Run(t.Context()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an absent file gave %v", err)
	}
	if _, err := (Command{Path: "echo not a shell"}).Output(t.Context()); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a command line gave %v", err)
	}
}
