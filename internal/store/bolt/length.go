package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"github.com/ebroker-project/ebroker/internal/store"
)

// checkLength refuses a file that has been cut short. Opened for writing, such
// a file can crash bbolt, or seem whole until a lost page is needed.
func checkLength(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Size() < 4*int64(os.Getpagesize()) {
		return fmt.Errorf("%w: it has only %d bytes", store.ErrDamaged, info.Size())
	}
	b, err := openFile(path, true)
	if err != nil {
		return err
	}
	defer b.Close()
	return guard(func() error {
		return b.db.View(func(tx *bbolt.Tx) error {
			if info.Size() < tx.Size() {
				return fmt.Errorf("%w: it has %d of its %d bytes", store.ErrDamaged, info.Size(), tx.Size())
			}
			return nil
		})
	})
}
