package bolt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const othersMayWrite = 0o002

// makeFolder leaves a folder readable by all, as the plug-in's status file
// needs. A sticky one, such as /tmp, is not ours to close to writers.
func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err == nil && info.Mode()&othersMayWrite != 0 && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(dir, info.Mode()&^othersMayWrite) // only its owner can
	}
	return err
}

// exposed reports whether a file is there that another user can open, or may have put there.
func exposed(path string) bool {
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

// giveToFolderOwner keeps what root makes from shutting out the daemon's user.
func giveToFolderOwner(path string) {
	if folder, err := os.Stat(filepath.Dir(path)); err == nil && os.Geteuid() == 0 {
		uid, gid := ownerOf(folder)
		_ = os.Lchown(path, uid, gid) // a file server may refuse root
	}
}

// makePrivate replaces an exposed store by a copy. A new mode would not be
// enough, since whoever has it open could still lock it.
func makePrivate(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !exposed(path) {
		return nil // opening it tells of any fault
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	private, err := privateCopy(path, filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("other users can open %s, and no private copy of it can be made: %w", path, err)
	}
	defer os.Remove(private)
	if exposed(private) {
		return nil // the file system keeps no modes
	}
	giveToFolderOwner(private)
	if err := os.Rename(private, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// privateCopy copies a file into a folder, and gives the copy's path.
func privateCopy(path, dir string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	target, err := os.CreateTemp(dir, filepath.Base(path)+".part-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Sync(), target.Close()); err != nil {
		return "", errors.Join(err, os.Remove(target.Name()))
	}
	return target.Name(), nil
}
