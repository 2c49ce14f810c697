package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	lockFile = "lock"
	lockPoll = 10 * time.Millisecond
)

// ErrInUse is wrapped by the error for a folder that another process has open.
var ErrInUse = errors.New("another ebrokerd is using it")

// folderLock is held until it is closed, or the process ends.
type folderLock struct{ file *os.File }

func (l folderLock) Close() error {
	_ = l.file.Truncate(0) // a stale process ID is checked before it is believed
	return l.file.Close()
}

// lockFolder takes a state folder, and makes it if need be. Whoever can open a
// file can lock it, so it first replaces those of ours that others can open.
func lockFolder(ctx context.Context, dir string, wait time.Duration) (folderLock, error) {
	if err := makeFolder(dir); err != nil {
		return folderLock{}, err
	}
	path, deadline := filepath.Join(dir, lockFile), time.Now().Add(wait)
	f, err := tryLock(path)
	for errors.Is(err, ErrInUse) && ctx.Err() == nil && time.Now().Before(deadline) {
		time.Sleep(lockPoll)
		f, err = tryLock(path)
	}
	if errors.Is(err, ErrInUse) {
		err = fmt.Errorf("the store is locked: %w", err)
		if pid := holder(path); pid != 0 {
			err = fmt.Errorf("%w (process %d)", err, pid)
		}
	}
	if err != nil {
		return folderLock{}, err
	}
	_, _ = f.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0) // a full disk need not stop a start
	if err := makePrivate(filepath.Join(dir, File)); err != nil {
		return folderLock{}, errors.Join(err, f.Close())
	}
	return folderLock{f}, nil
}

func tryLock(path string) (*os.File, error) {
	if !exposed(path) {
		return flock(path)
	}
	if heldByItsWriter(path) {
		return nil, ErrInUse
	}
	// The new file is locked before it takes the name, so only one process replaces the old.
	next := path + ".new"
	f, err := flock(next)
	if err != nil {
		return nil, err
	}
	_ = f.Chmod(0o600) // the next line finds whether it worked
	// Either the file system keeps no modes, or another process has come first.
	if exposed(next) || !exposed(path) {
		_ = os.Remove(next)
		f.Close()
		return flock(path)
	}
	giveToFolderOwner(next)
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
		err = ErrInUse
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

// holder is the process ID in a lock file, or 0.
func holder(path string) int {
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
	process := filepath.Join("/proc", strconv.Itoa(holder(path)))
	who, err := os.Stat(process)
	if err != nil || !trusted(who, filepath.Dir(path)) {
		return false
	}
	lock, err := os.Stat(path)
	open, _ := filepath.Glob(filepath.Join(process, "fd", "*"))
	return err == nil && slices.ContainsFunc(open, func(fd string) bool { return isFile(fd, lock) })
}
