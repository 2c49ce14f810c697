package render

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// access is who may use a file or a folder. An owner or group of -1 is whichever it gets.
type access struct {
	mode         fs.FileMode
	owner, group int
}

func accessOf(info fs.FileInfo) access {
	stat := info.Sys().(*syscall.Stat_t)
	return access{info.Mode().Perm(), int(stat.Uid), int(stat.Gid)}
}

// allows gives the widest mode that a copy may have if it belongs to a group.
func (a access) allows(group int) fs.FileMode {
	if group == a.group {
		return a.mode
	}
	return a.mode &^ (0o070 &^ (a.mode << 3))
}

// behind takes away the access of those who cannot enter a folder.
func (a access) behind(folder access) access {
	enter := folder.allows(a.group)
	if enter&0o010 == 0 {
		a.mode &^= 0o070
	}
	if enter&0o001 == 0 {
		a.mode &^= 0o007
	}
	return a
}

// exposes reports whether someone may read a copy, and not its source.
func (a access) exposes(source access, isFolder bool) bool {
	reading := fs.FileMode(0o044)
	if isFolder {
		reading = 0o055
	}
	return a.mode&reading&^source.allows(a.group) != 0
}

// within narrows a copy that exposes its source.
func (a access) within(source access, isFolder bool) access {
	if a.exposes(source, isFolder) {
		a.mode &= source.allows(a.group) | 0o700
	}
	return a
}

// reach is the access to a file or folder in root. Behind a link, the folders that
// hold its target count too, apart from those that hold root as well.
func reach(root, name string, info fs.FileInfo) access {
	a := accessOf(info)
	full := filepath.Join(root, name)
	if _, err := os.Readlink(full); err != nil {
		return a
	}
	top := resolve(root) + "/"
	for dir := filepath.Dir(resolve(full)); dir != "/" && !strings.HasPrefix(top, dir+"/"); dir = filepath.Dir(dir) {
		if folder, err := os.Stat(dir); err == nil {
			a = a.behind(accessOf(folder))
		}
	}
	return a
}

// grant gives a file of ours an access, or a narrower one if we may not set its group.
func grant(f *os.File, a access) error {
	_ = f.Chown(-1, a.group) // only root or a member may
	_ = f.Chown(a.owner, -1) // only root may
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return f.Chmod(a.allows(accessOf(info).group) | info.Mode()&fs.ModeSetgid)
}

// resolve makes a path absolute, and follows its links as far as it exists.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
