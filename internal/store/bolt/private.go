package bolt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ebroker-project/ebroker/internal/sys/lockfile"
)

// makePrivate replaces an exposed store by a copy. A new mode would not be
// enough, since whoever has it open could still lock it.
func makePrivate(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !lockfile.Exposed(path) {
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
	if lockfile.Exposed(private) {
		return nil // the file system keeps no modes
	}
	lockfile.Inherit(private, path)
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
