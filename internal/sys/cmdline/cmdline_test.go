package cmdline

import (
	"context"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func TestVersion(t *testing.T) {
	const unknown = "unknown (built outside a git checkout, or with -buildvcs=false)"
	build := func(version string, settings ...debug.BuildSetting) *debug.BuildInfo {
		return &debug.BuildInfo{GoVersion: "go1.26", Main: debug.Module{Version: version}, Settings: settings}
	}
	for _, c := range []struct {
		build *debug.BuildInfo
		want  string
	}{
		{build("v1.2.0+dirty", debug.BuildSetting{Key: "vcs.revision", Value: "0123abc"}), "v1.2.0+dirty (commit 0123abc, go1.26)"},
		{build("v0.0.0-20260105100000-0123abcdef01"), "v0.0.0-20260105100000-0123abcdef01 (go1.26)"},
		{build("(devel)"), unknown},
		{nil, unknown},
	} {
		if got := version(c.build); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAskingAboutACommandNeverRunsIt(t *testing.T) {
	for line, want := range map[string]string{
		"--version":                      "tool version ",
		"completion bash":                "__tool_bash_autocomplete",
		"rc --generate-shell-completion": "return",
		"rc return --all --f --generate-shell-completion":  "--force",
		"rc return --all -- a --generate-shell-completion": "",
	} {
		var out strings.Builder
		root := &cli.Command{Name: "tool", Writer: &out, Commands: []*cli.Command{{Name: "rc", Commands: []*cli.Command{{
			Name: "return", Flags: []cli.Flag{&cli.BoolFlag{Name: "all"}, &cli.BoolFlag{Name: "force"}},
			Action: func(context.Context, *cli.Command) error {
				t.Errorf("%s: the command ran", line)
				return nil
			},
		}}}}}
		if err := Run(root, strings.Fields(line)); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %q and %v, want %q", line, &out, err, want)
		}
	}
}
