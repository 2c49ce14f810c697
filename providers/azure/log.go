package azure

import (
	"context"
	"log/slog"
	"strings"
)

var logLevels = map[string]slog.Level{
	"TRACE": slog.LevelDebug,
	"DEBUG": slog.LevelDebug,
	"INFO":  slog.LevelInfo,
	"WARN":  slog.LevelWarn,
	"ERROR": slog.LevelError,
	"FATAL": slog.LevelError,
}

// atLevel gives log the level that LogLevel names, if it names one.
func atLevel(log *slog.Logger, name string) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	if level, ok := logLevels[strings.ToUpper(name)]; ok {
		return slog.New(levelled{log.Handler(), level})
	}
	return log
}

type levelled struct {
	slog.Handler
	least slog.Level
}

func (h levelled) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }
