package cmdline

import (
	"runtime/debug"
	"strings"
)

// version names the release and the commit, as the go command recorded them.
func version(build *debug.BuildInfo) string {
	if build == nil || build.Main.Version == "" || build.Main.Version == "(devel)" {
		return "unknown (built outside a git checkout, or with -buildvcs=false)"
	}
	// A module that was downloaded has no commit apart from that in its version.
	details := []string{build.GoVersion}
	for _, s := range build.Settings {
		if s.Key == "vcs.revision" {
			details = []string{"commit " + s.Value, build.GoVersion}
		}
	}
	return build.Main.Version + " (" + strings.Join(details, ", ") + ")"
}
