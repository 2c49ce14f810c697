package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// These are read before any test can change its folder or environment.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
	cacheDir, _ = os.UserCacheDir()
)

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("there is no go.mod in or above %q", startDir)
	return ""
}

// Shared returns the path of name, such as "data/config", in the folder
// "shared" beside the repository. Where it is absent the test is skipped.
func Shared(t testing.TB, name string) string {
	t.Helper()
	file := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(file); err != nil {
		t.Skipf("this test reads other projects' files, which the repository does not hold: %v", err)
	}
	return file
}

// builds maps a package to the func() (string, error) that builds it once.
var builds sync.Map

// Build returns the path of a command of this module, such as
// "./cmd/ebrokerd", built without cgo, once per test process.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	root := Root(t)
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(root, pkg) }))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", pkg, err)
	}
	return program
}

// build keeps one copy of each program per checkout, so that nothing piles up
// and one that is up to date is not linked again.
func build(root, pkg string) (string, error) {
	base := cacheDir
	if base == "" {
		base = os.TempDir()
	}
	dir := filepath.Join(base, "ebroker-test", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	program := filepath.Join(dir, path.Base(pkg))

	// The tests of several packages run at once.
	lock, err := os.Create(program + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	cmd.Dir = root
	cmd.Env = append([]string{}, startEnv...)
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return program, listSources(root)
}

// listSources makes the sources inputs of the running test. Otherwise go test
// would repeat a cached result after the built program had changed.
func listSources(root string) error {
	return filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && dir != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
