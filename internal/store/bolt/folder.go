package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/store"
)

// The files of a state folder, besides the owner's.
const (
	File     = "state.db"
	lockFile = "lock"
)

const lockPoll = 10 * time.Millisecond

// ErrInUse is wrapped by the error for a folder that another process has open.
var ErrInUse = errors.New("another ebrokerd is using it")

// Options say how a folder is opened.
type Options struct {
	// Wait is how long to wait for another process to close it.
	Wait time.Duration
	// Damaged is told why a file could not be read, and where it is kept. An
	// empty store then takes its place, with the same owner ID.
	Damaged func(cause error, keptAs string)
	// Loaded, if set, is handed the records, which opening has had to read.
	Loaded func(fleet.Records)
}

// Open opens the store of a state folder, and makes both if need be.
func Open(ctx context.Context, dir string, o Options) (_ *store.Store, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := acquire(ctx, filepath.Join(dir, lockFile), o.Wait)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	kept, err := store.ReadOwner(dir)
	if err != nil {
		return nil, err
	}
	path, owner := filepath.Join(dir, File), cmp.Or(kept, store.NewOwner())
	var s *store.Store
	var backend *Backend
	// The owner's file is written after the store, which therefore was not always empty.
	if info, statErr := os.Stat(path); statErr == nil && info.Size() == 0 && kept != "" {
		err = fmt.Errorf("%w: it has been emptied", store.ErrDamaged)
	} else {
		s, backend, err = openWhole(ctx, path, owner, o.Loaded)
	}
	if errors.Is(err, store.ErrDamaged) && o.Damaged != nil {
		aside := path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000000Z")
		if err := os.Rename(path, aside); err != nil {
			return nil, err
		}
		o.Damaged(err, aside)
		s, backend, err = openWhole(ctx, path, owner, o.Loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if kept != "" && kept != s.Owner() {
		err = fmt.Errorf("%s has owner ID %s, and the file beside it says %s; remove the one that does not belong here", path, s.Owner(), kept)
	} else if kept == "" {
		err = store.WriteOwner(dir, s.Owner())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	backend.lock = lock
	return s, nil
}

// openWhole opens a file, and reads it through so that damage shows now.
func openWhole(ctx context.Context, path, owner string, loaded func(fleet.Records)) (*store.Store, *Backend, error) {
	if err := verify(path); err != nil {
		return nil, nil, err
	}
	backend, err := openFile(path, false)
	if err != nil {
		return nil, nil, err
	}
	var s *store.Store
	err = store.Upgrade(ctx, backend, func(format int) error { return KeepFormat(ctx, backend, filepath.Dir(path), format) })
	if err == nil {
		s, err = store.Open(ctx, backend, owner)
	}
	if err == nil {
		var records fleet.Records
		records, err = s.Load(ctx)
		if err == nil && loaded != nil {
			loaded(records)
		}
	}
	if err != nil {
		return nil, nil, errors.Join(err, backend.Close())
	}
	return s, backend, nil
}

// acquire takes a lock that the kernel frees when the process ends.
func acquire(ctx context.Context, path string, wait time.Duration) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(lockPoll) {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			// The process ID is only a courtesy to whoever is refused.
			_, _ = f.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
			return f, nil
		}
		if busy := errors.Is(err, syscall.EWOULDBLOCK); busy && ctx.Err() == nil && time.Now().Before(deadline) {
			continue
		} else if busy {
			err = fmt.Errorf("the store is locked: %w%s", ErrInUse, holder(path))
		}
		f.Close()
		return nil, err
	}
}

func holder(lockPath string) string {
	text, _ := os.ReadFile(lockPath)
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return fmt.Sprintf(" (process %d)", pid)
	}
	return ""
}
