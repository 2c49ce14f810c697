package process_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func newPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
	})
	return reader, writer
}

func fullPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer = newPipe(t)
	for size := 1 << 20; size > 0; size /= 1 << 10 {
		_ = writer.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)) // the write shows a failure
		if _, err := writer.WriteString(strings.Repeat("\n", size)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
	}
	return reader, writer
}

// withBadReaders runs a test with a pipe whose reader has gone, and one whose reader has stopped.
func withBadReaders(t *testing.T, test func(t *testing.T, output *os.File)) {
	t.Parallel()
	t.Run("gone", func(t *testing.T) {
		t.Parallel()
		reader, writer := newPipe(t)
		reader.Close()
		test(t, writer)
	})
	t.Run("stopped", func(t *testing.T) {
		t.Parallel()
		_, writer := fullPipe(t)
		test(t, writer)
	})
}

// noteSIGPIPE is a shell command that writes 141 to a file if SIGPIPE kills a child.
func noteSIGPIPE(file string) string {
	return fmt.Sprintf(`/bin/sh -c 'kill -PIPE $$'; echo $? >>%s`, file)
}

func wantDefaultSIGPIPE(t *testing.T, file string) {
	t.Helper()
	if status, err := os.ReadFile(file); !strings.HasPrefix(string(status), "141\n") {
		t.Errorf("a child that is sent SIGPIPE ends with the status %.8q: %v", status, err)
	}
}

// wantExit runs a command to its end.
func wantExit(t *testing.T, cmd *exec.Cmd, output *os.File, status int) {
	t.Helper()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the state says it
	if cmd.ProcessState.ExitCode() != status {
		t.Errorf("it ended with %v, want exit status %d", cmd.ProcessState, status)
	}
}

func (d *daemon) startWithOutput(output *os.File) {
	d.process = d.command()
	d.process.Stdout, d.process.Stderr = output, output
	d.rig.must(d.process.Start())
}

func TestTheDaemonWorksWithoutTheReaderOfItsLog(t *testing.T) {
	withBadReaders(t, func(t *testing.T, output *os.File) {
		r, noted := newRig(t), filepath.Join(t.TempDir(), "status")
		r.addCloud(trial.AWS)
		r.Settings["EBROKERD_SCHEDULER_SCRIPT"] = r.WriteScript("noting", noteSIGPIPE(noted)+"\nexec "+r.Settings["EBROKERD_SCHEDULER_SCRIPT"]+" $1")
		d := r.newDaemon()
		d.startWithOutput(output)
		r.submit("", 3, 100*time.Millisecond)
		r.await("the jobs have run, and their hosts have gone", r.empty)
		r.must(d.ask())
		wantDefaultSIGPIPE(t, noted)

		wantExit(t, d.ebrokerd("run"), output, 1) // a second one, which must say why it cannot start
		d.end(syscall.SIGTERM)
	})
}

func TestAReaderThatComesBackMissesNothing(t *testing.T) {
	t.Parallel()
	reader, writer := fullPipe(t)
	r := newRig(t)
	r.addCloud(trial.AWS)
	d := r.newDaemon()
	d.startWithOutput(writer)
	r.submit("", 1, time.Hour)
	r.await("the job runs", r.running(1))
	go io.Copy(&d.log, reader) //nolint:errcheck // it ends when the pipe is closed
	r.await("the log is read", func() bool {
		_, rest, _ := strings.Cut(d.log.String(), "ebrokerd is running")
		return strings.Contains(rest, "host is allocated")
	})
}

func TestAnOrphanShutsDownWithoutTheReaderOfItsLog(t *testing.T) {
	withBadReaders(t, func(t *testing.T, output *os.File) {
		dir := t.TempDir()
		noted, joined, utmp := filepath.Join(dir, "status"), filepath.Join(dir, "joined"), filepath.Join(dir, "utmp")
		proc := filepath.Join(dir, "proc")
		if err := errors.Join(os.WriteFile(utmp, nil, 0o644), os.MkdirAll(filepath.Join(proc, "1"), 0o755)); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(testenv.Build(t, "./cmd/ebnode"), "watch", "--metadata-url=http://127.0.0.1:1",
			"--after=1s", "--scheduler=slurm", "--proc="+proc, "--utmp="+utmp, "--ask=mkdir "+joined, "--shutdown="+noteSIGPIPE(noted))
		wantExit(t, cmd, output, 0)
		wantDefaultSIGPIPE(t, noted)
	})
}

func TestThePlugInGivesUpAReplyThatIsNotRead(t *testing.T) {
	withBadReaders(t, func(t *testing.T, output *os.File) {
		cmd := exec.Command(testenv.Build(t, "./cmd/ebrokerd"), "plugin", "requestMachines")
		cmd.Env = []string{}
		wantExit(t, cmd, output, 1)
	})
}
