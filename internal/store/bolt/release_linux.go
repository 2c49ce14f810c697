package bolt

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// release takes the file's pages out of the process's resident memory. They
// stay in the kernel's cache, and the daemon reads few of them twice.
func (b *Backend) release() {
	_ = b.db.View(func(tx *bbolt.Tx) error { // it keeps the map in place, and this is only advice
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, b.db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}
