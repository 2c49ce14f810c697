package bolt

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/lockfile"
)

const (
	lockFile = "lock"
	lockPoll = 10 * time.Millisecond
)

// ErrInUse is wrapped by the error for a folder that another process has open.
var ErrInUse = errors.New("another ebrokerd is using it")

// lockFolder takes a state folder, and makes it if need be. No other user can
// then be holding bbolt's own lock on the store.
func lockFolder(ctx context.Context, dir string, wait time.Duration) (*lockfile.Lock, error) {
	if err := lockfile.MakeFolder(dir); err != nil {
		return nil, err
	}
	path, deadline := filepath.Join(dir, lockFile), time.Now().Add(wait)
	lock, err := lockfile.Try(path)
	for errors.Is(err, lockfile.ErrHeld) && ctx.Err() == nil && time.Now().Before(deadline) {
		time.Sleep(lockPoll)
		lock, err = lockfile.Try(path)
	}
	if errors.Is(err, lockfile.ErrHeld) {
		err = fmt.Errorf("the store is locked: %w", ErrInUse)
		if pid := lockfile.Holder(path); pid != 0 {
			err = fmt.Errorf("%w (process %d)", err, pid)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := makePrivate(filepath.Join(dir, File)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}
