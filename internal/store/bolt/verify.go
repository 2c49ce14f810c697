package bolt

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"github.com/ebroker-project/ebroker/internal/store"
)

// verify refuses a file that is cut short, or whose pages do not add up. Opened
// for writing, such a file can crash bbolt, or seem whole until a commit needs
// the page that is lost. One that is absent or empty is yet to be made.
func verify(path string) error {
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
			return checkPages(tx)
		})
	})
}

// checkPages reads every key before bbolt's own check does. That runs on
// another goroutine, where a fault in the mapped file would end the process.
func checkPages(tx *bbolt.Tx) error {
	keys := crc32.NewIEEE()
	flaw := tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(key, _ []byte) error {
			_, err := keys.Write(key)
			return err
		})
	})
	for err := range tx.Check() {
		flaw = cmp.Or(flaw, err)
	}
	if flaw != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, flaw)
	}
	return nil
}
