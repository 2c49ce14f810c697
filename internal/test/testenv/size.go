package testenv

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
)

// StrippedSize builds a command such as "./cmd/ebnode" as a release does,
// reports its size, and fails unless that is under limit bytes.
func StrippedSize(b *testing.B, pkg string, limit int64) {
	program := filepath.Join(b.TempDir(), path.Base(pkg))
	for b.Loop() {
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, pkg)
		build.Dir, build.Env = Root(b), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
	}
	info, err := os.Stat(program)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(info.Size())/1e6, "MB")
	if info.Size() >= limit {
		b.Errorf("%s is %d bytes, and must be under %d", pkg, info.Size(), limit)
	}
}
