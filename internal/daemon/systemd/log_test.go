package systemd

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLogLines(t *testing.T) {
	stamp := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.+Z-]+`)
	for name, c := range map[string]struct {
		least             slog.Level
		asJSON, toJournal bool
		want              []string
	}{
		"journal": {least: slog.LevelDebug, toJournal: true, want: []string{
			`<7>level=DEBUG msg=called`,
			`<6>level=INFO msg=launching provider=aws`,
			`<4>level=WARN msg=slow call.seconds=3`,
			`<3>level=ERROR msg="refused\n<0>forged"`,
		}},
		"journal in JSON": {least: slog.LevelError, toJournal: true, asJSON: true, want: []string{
			`<3>{"level":"ERROR","msg":"refused\n<0>forged"}`,
		}},
		"file": {least: slog.LevelWarn, want: []string{
			`time=T level=WARN msg=slow call.seconds=3`,
			`time=T level=ERROR msg="refused\n<0>forged"`,
		}},
		"file in JSON": {least: slog.LevelError, asJSON: true, want: []string{
			`{"time":"T","level":"ERROR","msg":"refused\n<0>forged"}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			log := newLogger(&out, c.least, c.asJSON, c.toJournal)
			log.Debug("called")
			log.With("provider", "aws").Info("launching")
			log.WithGroup("call").Warn("slow", "seconds", 3)
			log.Error("refused\n<0>forged")
			if diff := cmp.Diff(strings.Join(c.want, "\n")+"\n", stamp.ReplaceAllString(out.String(), "T")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
