package bolt

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ebroker-project/ebroker/internal/sys/lockfile"
)

// holdAsReader opens a file up, and locks it as any user then could.
func holdAsReader(t *testing.T, path string) {
	must(t, os.Chmod(path, 0o644))
	f, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	must(t, syscall.Flock(int(f.Fd()), syscall.LOCK_EX))
}

func TestAReaderOfOurFilesBlocksNothing(t *testing.T) {
	f := newFolder(t)
	lock := filepath.Join(f.dir, lockFile)
	holdAsReader(t, lock)
	holdAsReader(t, f.file)
	backup, err := Read(f.file)
	must(t, err)
	must(t, backup.Close())

	var opened atomic.Int32
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			s, err := Open(t.Context(), f.dir, Options{})
			if errors.Is(err, ErrInUse) {
				return
			} else if err != nil {
				t.Error(err)
				return
			}
			opened.Add(1)
			t.Cleanup(func() { s.Close() })
			if got, err := s.Load(t.Context()); err != nil || len(got.Hosts) != len(f.records.Hosts) {
				t.Errorf("it has %d hosts: %v", len(got.Hosts), err)
			}
		})
	}
	racing.Wait()
	if opened.Load() != 1 || lockfile.Exposed(lock) || lockfile.Exposed(f.file) {
		t.Errorf("%d opened it; exposed: the lock %t, the store %t", opened.Load(), lockfile.Exposed(lock), lockfile.Exposed(f.file))
	}
}

func TestADaemonWithOpenFilesStillKeepsOthersOut(t *testing.T) {
	f := newFolder(t)
	s, err := Open(t.Context(), f.dir, Options{})
	must(t, err)
	defer s.Close()
	must(t, errors.Join(os.Chmod(filepath.Join(f.dir, lockFile), 0o644), os.Chmod(f.file, 0o644)))
	if _, err := Open(t.Context(), f.dir, Options{}); !errors.Is(err, ErrInUse) {
		t.Errorf("a second got %v", err)
	}
}
