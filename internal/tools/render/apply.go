package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
)

// ErrEdited is the failure of an output that has files edited by hand.
var ErrEdited = errors.New("nothing is written, because files were edited by hand; move the edits into the templates, or give --force, which keeps copies")

// Apply makes the changes. If one of the files was edited by hand it makes none,
// since the files must agree with each other, unless it is forced to. After any
// change it calls then, if that is set. If that call fails or is never reached, the
// next Apply makes it, even with no changes.
func (o *Output) Apply(force bool, then func() error) (Report, error) {
	report := Report{Changes: o.changes}
	if edited := o.edited(); len(edited) > 0 && !force {
		report.shown = edited
		return report, ErrEdited
	}
	o.record.CommandPending = o.record.CommandPending || (then != nil && len(o.changes) > 0)
	if err := o.write(); err != nil {
		return report, err
	}
	report.Applied = true
	if then == nil || !o.record.CommandPending {
		return report, nil
	}
	if err := then(); err != nil {
		return report, err
	}
	report.Ran, o.record.CommandPending = true, false
	return report, o.save()
}

func (o *Output) write() error {
	staged, err := o.stage()
	for _, next := range staged {
		defer next.Cleanup() //nolint:errcheck // at worst a temporary file is left
	}
	if err == nil {
		err = o.save() // record first that the command must run
	}
	if err != nil {
		return fmt.Errorf("no file is changed: %w", err)
	}
	return errors.Join(o.commit(staged), o.save())
}

// stage writes every new text beside its file, so that a full disk shows
// before the first is replaced.
func (o *Output) stage() (map[string]*renameio.PendingFile, error) {
	staged := map[string]*renameio.PendingFile{}
	for _, folder := range append(o.folders, file{mode: 0o755}) {
		if err := os.MkdirAll(filepath.Join(o.dir, folder.path), folder.mode.Perm()|0o700); err != nil {
			return staged, err
		}
	}
	for i := range o.changes {
		c := &o.changes[i]
		if c.Action == Remove {
			continue
		}
		next, err := prepare(filepath.Join(o.dir, c.Path), c.wanted)
		if err != nil {
			return staged, err
		}
		staged[c.Path] = next
		if c.Edited {
			if c.KeptAs, err = o.keep(c); err != nil {
				return staged, err
			}
		}
	}
	return staged, nil
}

func (o *Output) commit(staged map[string]*renameio.PendingFile) error {
	for _, c := range o.changes {
		if c.Action == Remove {
			if err := os.Remove(filepath.Join(o.dir, c.Path)); err != nil {
				return err
			}
			delete(o.record.Written, c.Path)
			continue
		}
		if err := staged[c.Path].CloseAtomicallyReplace(); err != nil {
			return err
		}
		o.record.Written[c.Path] = digest(c.wanted.data)
	}
	return nil
}

// keep copies an edited file to a new name, which ebrokerd ignores as that of a
// backup.
func (o *Output) keep(c *Change) (string, error) {
	info, err := os.Stat(filepath.Join(o.dir, c.Path))
	for n := 1; err == nil; n++ {
		name := c.Path + ".bak" + strconv.Itoa(n)
		_, err = os.Lstat(filepath.Join(o.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return name, replace(filepath.Join(o.dir, name), file{data: c.old, mode: info.Mode().Perm()})
		}
	}
	return "", err
}

func (o *Output) save() error {
	text, err := json.MarshalIndent(o.record, "", "  ")
	text = append(text, '\n')
	if err != nil || bytes.Equal(text, o.saved) {
		return err
	}
	o.saved = text
	return replace(filepath.Join(o.dir, recordFile), file{data: text, mode: 0o644})
}

func replace(path string, f file) error {
	next, err := prepare(path, f)
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // at worst a temporary file is left
	return next.CloseAtomicallyReplace()
}

// prepare writes a file's replacement beside it. An existing file keeps its mode,
// its owner where we may set that, and any link to it.
func prepare(path string, f file) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(f.mode), renameio.WithExistingPermissions())
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(path); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = next.Chown(int(owner.Uid), int(owner.Gid)) // only root may give a file away
	}
	if _, err := next.Write(f.data); err != nil {
		return nil, errors.Join(err, next.Cleanup())
	}
	return next, nil
}
