package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
)

// Apply makes all of the changes or none, since the files must agree with each
// other. If one is in doubt or was edited by hand it makes none, unless it is
// forced to. After any change it calls then, if that is set. If that call fails or
// is never reached, the next Apply makes it, even with no changes.
func (o *Output) Apply(force bool, then func() error) (Report, error) {
	report := Report{Changes: o.changes}
	if refusal := o.refusal(); refusal != nil && !force {
		report.shown, report.refused = o.edited(), true
		return report, refusal
	}
	o.record.CommandPending = o.record.CommandPending || (then != nil && len(o.changes) > 0)
	t := &transaction{}
	defer t.end()
	unlock, err := o.lock(t)
	if err == nil {
		defer unlock()
		err = o.write(t)
	}
	if err != nil {
		report.refused = true
		return report, o.fail(t, err)
	}
	report.Applied = true
	if then == nil || !o.record.CommandPending {
		return report, nil
	}
	if err := then(); err != nil {
		return report, err
	}
	report.Ran, o.record.CommandPending = true, false
	return report, o.save(t)
}

func (o *Output) fail(t *transaction, cause error) error {
	for i := range o.changes {
		o.changes[i].KeptAs = ""
	}
	if err := t.rollBack(); err != nil {
		return fmt.Errorf("%w; and not every file could be put back: %w", cause, err)
	}
	return fmt.Errorf("no file is changed: %w", cause)
}

// lock keeps another render out of the folder, where its file system has locks.
func (o *Output) lock(t *transaction) (unlock func(), err error) {
	if err := t.makeFolder(filepath.Clean(o.dir), o.top); err != nil {
		return nil, err
	}
	folder, err := os.Open(o.dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = folder.Close() } // nothing was written to it
	if errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		unlock()
		return nil, fmt.Errorf("another render is writing to %s", o.dir)
	}
	return unlock, nil
}

func (o *Output) write(t *transaction) error {
	if err := o.checkUnchanged(recordFile, o.saved); err != nil {
		return err
	}
	for _, folder := range o.folders {
		if err := t.makeFolder(o.full(folder.path), folder.access); err != nil {
			return err
		}
	}
	// Every text is written out first, so that a full disk shows before a file is replaced.
	staged := make([]*renameio.PendingFile, len(o.changes))
	for i := range o.changes {
		var err error
		staged[i], err = o.stage(t, &o.changes[i])
		if err != nil {
			return err
		}
	}
	// The record says first that the command must run.
	if err := o.save(t); err != nil {
		return err
	}
	for i, c := range o.changes {
		if err := o.commit(t, c, staged[i]); err != nil {
			return err
		}
	}
	return o.save(t)
}

// stage gives nil for a change that has no new text.
func (o *Output) stage(t *transaction, c *Change) (*renameio.PendingFile, error) {
	if c.Action == Restrict {
		return nil, t.chmod(o.full(c.Path), c.wanted.mode)
	}
	if c.old != nil && (c.Edited || len(o.doubts) > 0) {
		if err := o.keep(t, c); err != nil {
			return nil, err
		}
	}
	if c.Action == Remove {
		return nil, nil
	}
	return t.stage(o.full(c.Path), c.wanted)
}

func (o *Output) commit(t *transaction, c Change, next *renameio.PendingFile) error {
	if c.Action == Restrict {
		return nil
	}
	if err := o.checkUnchanged(c.Path, c.old); err != nil {
		return err
	}
	if c.Action == Remove {
		delete(o.record.Written, c.Path)
		return t.remove(o.full(c.Path), *c.old)
	}
	o.record.Written[c.Path] = digest(c.wanted.data)
	return t.put(o.full(c.Path), next, c.old)
}

// checkUnchanged fails if a file is not as it was when it was compared.
func (o *Output) checkUnchanged(name string, old *file) error {
	now, err := o.read(name)
	if err == nil && ((now == nil) != (old == nil) || (now != nil && !bytes.Equal(now.data, old.data))) {
		return fmt.Errorf("%s changed while render ran; run it again", o.full(name))
	}
	return err
}

// keep copies a file to a new name, which ebrokerd ignores as that of a backup.
func (o *Output) keep(t *transaction, c *Change) error {
	info, err := os.Stat(o.full(c.Path))
	if err != nil {
		return err
	}
	kept := file{data: c.old.data, access: reach(o.dir, c.Path, info)}
	if c.Action == Update {
		kept.access = kept.within(c.wanted.access, false)
	}
	for n := 1; err == nil || errors.Is(err, fs.ErrNotExist); n++ {
		name := c.Path + ".bak" + strconv.Itoa(n)
		_, err = os.Lstat(o.full(name))
		if errors.Is(err, fs.ErrNotExist) && !slices.ContainsFunc(o.changes, func(other Change) bool { return other.Path == name }) {
			c.KeptAs = name
			return t.write(o.full(name), kept, nil)
		}
	}
	return err
}

func (o *Output) save(t *transaction) error {
	text, err := json.MarshalIndent(o.record, "", "  ")
	if err != nil {
		return err
	}
	old, next := o.saved, file{data: append(text, '\n'), access: access{mode: o.recordMode, owner: -1, group: -1}}
	if old != nil {
		next.owner, next.group = old.owner, old.group
		if bytes.Equal(next.data, old.data) && !old.exposes(next.access, false) {
			return nil
		}
	}
	o.saved = &next
	return t.write(o.full(recordFile), next, old)
}
