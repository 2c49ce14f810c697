package lockfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const othersMayWrite = 0o002

// MakeFolder makes a folder for a lock, or closes one to writing by all users.
// A sticky one, such as /tmp, is not ours to close.
func MakeFolder(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		parent := filepath.Dir(dir)
		if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
			_ = MakeFolder(parent) // the next call fails if this does
		}
		err = os.MkdirAll(dir, 0o755)
		Inherit(dir, parent)
		return err
	}
	if err == nil && info.Mode()&othersMayWrite != 0 && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(dir, info.Mode()&^othersMayWrite) // only its owner can
	}
	return err
}

// Inherit gives what root has made to the owner of its folder, or of the file
// that it replaces, so that the daemon's user is not shut out.
func Inherit(made, from string) {
	info, err := os.Stat(from)
	if err == nil && os.Geteuid() == 0 && !plantedByAnother(info, filepath.Dir(made)) {
		uid, gid := ownerOf(info)
		_ = os.Lchown(made, uid, gid) // a file server may refuse root
	}
}

// Exposed reports whether a file is there that another user can open, or may have put there.
func Exposed(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && (!info.Mode().IsRegular() || info.Mode()&0o066 != 0 || plantedByAnother(info, filepath.Dir(path)))
}

// plantedByAnother is false in a folder that only its owner can write: the file
// is then the daemon's, whichever user that runs as.
func plantedByAnother(file fs.FileInfo, dir string) bool {
	folder, err := os.Stat(dir)
	return err == nil && folder.Mode()&othersMayWrite != 0 && !trusted(file, dir)
}

// trusted reports whether something belongs to root, this user or a folder's owner.
func trusted(info fs.FileInfo, dir string) bool {
	uid, _ := ownerOf(info)
	if uid == 0 || uid == os.Geteuid() {
		return true
	}
	folder, err := os.Stat(dir)
	if err != nil {
		return false
	}
	folderUID, _ := ownerOf(folder)
	return uid == folderUID
}

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
