// Package pipe writes to readers that may go away or stop reading.
package pipe

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// SurviveReaders has a write to stdout or stderr fail, and not end the process, once
// its reader has gone. It catches SIGPIPE, since children would inherit one that is ignored.
func SurviveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Timed gives up a write that takes longer than Limit. What was given up may
// still be written, so the process should then end.
type Timed struct {
	To    io.Writer
	Limit time.Duration
}

func (t Timed) Write(p []byte) (int, error) {
	var n int
	done, own := make(chan error, 1), bytes.Clone(p)
	go func() {
		var err error
		n, err = t.To.Write(own)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-time.After(t.Limit):
		return 0, fmt.Errorf("the output was not read within %s", t.Limit)
	}
}
