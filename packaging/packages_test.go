package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// The packages take minutes to build, so they are tried only where
// EBROKER_DIST names the folder that holds them.
func TestPackagesKeepStateAndConfiguration(t *testing.T) {
	dist := os.Getenv("EBROKER_DIST")
	if dist == "" {
		t.Skip("run scripts/package, and set EBROKER_DIST to dist")
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can make the private root that the packages are installed in")
	}
	if !filepath.IsAbs(dist) {
		dist = filepath.Join(testenv.Root(t), dist)
	}
	rpmArch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	for installer, suffix := range map[string]string{"dpkg": runtime.GOARCH + ".deb", "rpm": rpmArch + ".rpm", "tar": runtime.GOARCH + ".tar.gz"} {
		t.Run(installer, func(t *testing.T) {
			t.Parallel()
			testenv.Peer(t, installer)
			testenv.Peer(t, "systemd-sysusers")
			found, _ := filepath.Glob(filepath.Join(dist, "eb*"+suffix))
			if len(found) != 2 {
				t.Fatalf("want one package of ebnode and one of ebroker, and found %q", found)
			}
			cmd := exec.Command(testenv.Peer(t, "unshare"), "--mount", "--net", "--pid", "--fork", "--kill-child",
				"bash", "testdata/private-root.sh", t.TempDir(), "testdata/lifetime.sh", installer, found[0], found[1])
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output[max(0, len(output)-6<<10):])
			}
		})
	}
}
