package pipe

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes nothing until stopped, if it is set, is closed.
type reader struct {
	stopped chan struct{}
	mu      sync.Mutex
	text    bytes.Buffer
}

func (r *reader) Write(p []byte) (int, error) {
	if r.stopped != nil {
		<-r.stopped
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func TestALineIsOutWhenWriteReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reader
		fmt.Fprintln(NewLog(&r, nil), strings.Repeat("x", maxBacklog))
		if r.text.Len() != maxBacklog+1 {
			t.Errorf("%d bytes are out", r.text.Len())
		}
	})
}

func TestAReaderThatStopsCostsOneWaitAndIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const kept, dropped = maxBacklog / 1024, 7
		r := &reader{stopped: make(chan struct{})}
		var log *Log
		log = NewLog(r, func(n int) { fmt.Fprintln(log, "dropped", n) })
		var want strings.Builder
		began := time.Now()
		for i := range kept + dropped {
			fmt.Fprintf(log, "%1023d\n", i)
			if i < kept {
				fmt.Fprintf(&want, "%1023d\n", i)
			}
		}
		if waited := time.Since(began); waited != writeWait {
			t.Errorf("the writer waited %s, want %s", waited, writeWait)
		}
		close(r.stopped)
		synctest.Wait()
		if got := r.text.String(); got != want.String()+"dropped 7\n" {
			t.Errorf("the reader got %d bytes, which end in %q", len(got), got[len(got)-20:])
		}
	})
}
