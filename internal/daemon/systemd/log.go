package systemd

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
)

// Logger writes one line for each record to stderr, as key=value pairs or as
// JSON. Where stderr is the journal, a line begins with its priority and
// leaves the time to the journal.
func Logger(stderr io.Writer, least slog.Level, asJSON bool) *slog.Logger {
	toJournal, _ := journal.StderrIsJournalStream() // a garbled JOURNAL_STREAM is not ours
	return newLogger(stderr, least, asJSON, toJournal)
}

func newLogger(w io.Writer, least slog.Level, asJSON, toJournal bool) *slog.Logger {
	format := func(w io.Writer) slog.Handler {
		if asJSON {
			return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: least})
		}
		return slog.NewTextHandler(w, &slog.HandlerOptions{Level: least})
	}
	if !toJournal {
		return slog.New(format(w))
	}
	out := &stream{w: w}
	return slog.New(journalHandler{format(out), out})
}

// stream puts a priority before each write, and slog makes one for each record.
type stream struct {
	w io.Writer

	mu       sync.Mutex // held from the setting of priority until the write
	priority journal.Priority
}

func (s *stream) Write(line []byte) (int, error) {
	if _, err := fmt.Fprintf(s.w, "<%d>%s", s.priority, line); err != nil {
		return 0, err
	}
	return len(line), nil
}

// journalHandler is a handler that writes to out.
type journalHandler struct {
	slog.Handler
	out *stream
}

func (h journalHandler) Handle(ctx context.Context, r slog.Record) error {
	r.Time = time.Time{} // which slog leaves out
	h.out.mu.Lock()
	defer h.out.mu.Unlock()
	h.out.priority = priorityOf(r.Level)
	return h.Handler.Handle(ctx, r)
}

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return journalHandler{h.Handler.WithAttrs(attrs), h.out}
}

func (h journalHandler) WithGroup(name string) slog.Handler {
	return journalHandler{h.Handler.WithGroup(name), h.out}
}

func priorityOf(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	case level >= slog.LevelInfo:
		return journal.PriInfo
	}
	return journal.PriDebug
}
