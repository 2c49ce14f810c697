package cmdline

import (
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/pipe"
)

// exitWait is how long a service's last lines wait for a reader that is behind.
const exitWait = 2 * time.Second

// serviceLog is nil unless the command is a service.
var serviceLog *pipe.Log

// BecomeService keeps a command at work when the reader of its log goes away or stops
// reading. Call it before [Stderr]. Lines that are dropped are counted in slog's default log.
func BecomeService() {
	pipe.SurviveReaders()
	serviceLog = pipe.NewLog(os.Stderr, func(dropped int) {
		slog.Warn("lines of the log were dropped, because it was not being read", "count", dropped)
	})
}

// Stderr is where a command logs and complains.
func Stderr() io.Writer {
	if serviceLog != nil {
		return serviceLog
	}
	return os.Stderr
}

// exit ends the process once its log is out.
func exit(status int) {
	if serviceLog != nil {
		serviceLog.Flush(exitWait)
	}
	os.Exit(status)
}
