// Package lockfile keeps processes apart with a lock that other users cannot
// take. Whoever can open a file can lock it, and a new mode does not close what
// is already open, so a lock file that others can open is replaced.
package lockfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// ErrHeld is the error for a lock that another of our processes has.
var ErrHeld = errors.New("another process holds the lock")

// Lock is held until it is closed, or the process ends.
type Lock struct{ file *os.File }

// Try takes a lock without waiting, and makes its file if need be.
func Try(path string) (*Lock, error) {
	_, absent := os.Lstat(path)
	f, err := tryLock(path)
	if err != nil {
		return nil, err
	}
	if absent != nil {
		Inherit(path, filepath.Dir(path))
	}
	_, _ = f.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0) // a full disk need not stop its taker
	return &Lock{f}, nil
}

// Close frees the lock.
func (l *Lock) Close() error {
	_ = l.file.Truncate(0) // a stale process ID is checked before it is believed
	return l.file.Close()
}

func tryLock(path string) (*os.File, error) {
	if !Exposed(path) {
		return flock(path)
	}
	if heldByItsWriter(path) {
		return nil, ErrHeld
	}
	// The new file is locked before it takes the name, so only one process replaces the old.
	next := path + ".new"
	f, err := flock(next)
	if err != nil {
		return nil, err
	}
	_ = f.Chmod(0o600) // the next line finds whether it worked
	// Either the file system keeps no modes, or another process has come first.
	if Exposed(next) || !Exposed(path) {
		_ = os.Remove(next)
		f.Close()
		return flock(path)
	}
	Inherit(next, path)
	if err := os.Rename(next, path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// flock locks the file that has a name now, or makes it.
func flock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || (err == nil && !isNamed(f, path)) {
		err = ErrHeld
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func isNamed(f *os.File, path string) bool {
	open, err := f.Stat()
	return err == nil && isFile(path, open)
}

func isFile(path string, file os.FileInfo) bool {
	named, err := os.Stat(path)
	return err == nil && os.SameFile(named, file)
}

// Holder is the process ID in a lock file, or 0.
func Holder(path string) int {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return 0
	}
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// heldByItsWriter reports whether the process that a lock file names is one of
// ours, and has it open: an earlier release, or one whose file was opened up under it.
func heldByItsWriter(path string) bool {
	process := filepath.Join("/proc", strconv.Itoa(Holder(path)))
	who, err := os.Stat(process)
	if err != nil || !trusted(who, filepath.Dir(path)) {
		return false
	}
	lock, err := os.Stat(path)
	open, _ := filepath.Glob(filepath.Join(process, "fd", "*"))
	return err == nil && slices.ContainsFunc(open, func(fd string) bool { return isFile(fd, lock) })
}
