package pipe

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// writeWait is how long a line waits for a reader that has kept up so far.
	writeWait = 100 * time.Millisecond
	// maxBacklog is how many bytes are kept for a reader that is behind.
	maxBacklog = 1 << 20
)

// Log passes lines on in order, and never fails or waits long. While the reader
// keeps up, a line is out when Write returns, so a crash loses none. While it is
// behind, lines are kept up to a limit, and the rest are dropped.
type Log struct {
	to     io.Writer
	report func(dropped int)

	mu      sync.Mutex
	backlog [][]byte
	// size includes the line that is being written.
	size, dropped int
	// caughtUp is closed when the backlog is next empty. It is nil while that is so.
	caughtUp chan struct{}
	// behind says that a line has waited in vain since the backlog was last empty.
	behind bool
}

// NewLog returns a log that calls report, which may write to it, when the reader
// has caught up after some lines were dropped.
func NewLog(to io.Writer, report func(dropped int)) *Log { return &Log{to: to, report: report} }

// Write takes one line.
func (l *Log) Write(line []byte) (int, error) {
	if behind := l.add(line); !behind {
		l.Flush(writeWait)
	}
	return len(line), nil
}

func (l *Log) add(line []byte) (behind bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > 0 && l.size+len(line) > maxBacklog {
		l.dropped++
		return true
	}
	l.backlog = append(l.backlog, bytes.Clone(line))
	l.size += len(line)
	if l.caughtUp == nil {
		l.caughtUp = make(chan struct{})
		go l.drain()
	}
	return l.behind
}

// Flush waits until every line is out, or for some time.
func (l *Log) Flush(most time.Duration) {
	l.mu.Lock()
	caughtUp := l.caughtUp
	l.mu.Unlock()
	if caughtUp == nil {
		return
	}
	select {
	case <-caughtUp:
	case <-time.After(most):
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.caughtUp == caughtUp {
			l.behind = true
		}
	}
}

func (l *Log) drain() {
	l.mu.Lock()
	for len(l.backlog) > 0 {
		line := l.backlog[0]
		l.backlog[0], l.backlog = nil, l.backlog[1:]
		l.mu.Unlock()
		_, _ = l.to.Write(line) // there is nowhere to report a failure
		l.mu.Lock()
		l.size -= len(line)
	}
	dropped := l.dropped
	close(l.caughtUp)
	l.caughtUp, l.behind, l.dropped = nil, false, 0
	l.mu.Unlock()
	if dropped > 0 {
		l.report(dropped)
	}
}
