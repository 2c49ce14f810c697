package render

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// transaction changes files so that it can take every change back.
type transaction struct {
	undo   []func() error
	staged []*renameio.PendingFile
}

// end removes what was staged and never put in place.
func (t *transaction) end() {
	for _, next := range t.staged {
		_ = next.Cleanup() // at worst a temporary file is left
	}
}

func (t *transaction) rollBack() (err error) {
	t.end()
	for _, undo := range slices.Backward(t.undo) {
		err = errors.Join(err, undo())
	}
	t.end()
	return err
}

// done takes a step's outcome, and the way to take it back.
func (t *transaction) done(err error, undo func() error) error {
	if err == nil {
		t.undo = append(t.undo, undo)
	}
	return err
}

// makeFolder leaves alone one that exists.
func (t *transaction) makeFolder(path string, a access) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.makeFolder(filepath.Dir(path), access{mode: 0o755, owner: -1, group: -1}); err != nil {
		return err
	}
	if err := t.done(os.Mkdir(path, 0o700), func() error { return os.Remove(path) }); err != nil {
		return err
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	a.mode |= 0o700
	return grant(folder, a)
}

func (t *transaction) chmod(path string, mode fs.FileMode) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return t.done(os.Chmod(path, info.Mode()&^fs.ModePerm|mode), func() error { return os.Chmod(path, info.Mode()) })
}

// stage writes a file's replacement beside it, or beside the target of its link.
func (t *transaction) stage(path string, f file) (*renameio.PendingFile, error) {
	path = resolve(path)
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, err
	}
	t.staged = append(t.staged, next)
	if _, err := next.Write(f.data); err != nil {
		return nil, err
	}
	return next, grant(next.File, f.access)
}

// put moves a staged file into the place of old, which is nil for a new file.
func (t *transaction) put(path string, next *renameio.PendingFile, old *file) error {
	return t.done(next.CloseAtomicallyReplace(), func() error {
		if old == nil {
			return os.Remove(path)
		}
		return t.write(path, *old, nil)
	})
}

func (t *transaction) write(path string, f file, old *file) error {
	next, err := t.stage(path, f)
	if err != nil {
		return err
	}
	return t.put(path, next, old)
}

func (t *transaction) remove(path string, old file) error {
	target, _ := os.Readlink(path) // most files are no link
	return t.done(os.Remove(path), func() error {
		if target != "" {
			return os.Symlink(target, path)
		}
		return t.write(path, old, nil)
	})
}
