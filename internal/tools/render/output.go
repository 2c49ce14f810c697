package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// recordFile is kept in the output folder.
const recordFile = ".ebroker-render.json"

// record is what tells our files from those that were edited by hand.
type record struct {
	// Written has the SHA-256 of each file as it was last written.
	Written map[string]string `json:"written"`
	// CommandPending says that files have changed, and the site's command has not succeeded since.
	CommandPending bool `json:"owed,omitempty"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Action is what a file needs.
type Action string

// The actions. Only a file that is as it was written is ever removed.
const (
	Create Action = "create"
	Update Action = "update"
	Remove Action = "remove"
)

// Change is a difference between the output folder and what is rendered.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	// Edited says that the file is not as it was written, or was never ours.
	Edited bool `json:"edited"`
	// KeptAs is the copy of an edited file, once there is one.
	KeptAs string `json:"keptAs,omitempty"`
	Diff   string `json:"diff"`

	old    []byte
	wanted file
}

// Output is a folder, compared with what it should hold.
type Output struct {
	changes []Change
	dir     string
	record  record
	// saved is the record as it is on disk.
	saved []byte
	// folders are the empty ones that are wanted.
	folders []file
}

// Compare renders the templates and reads an output folder, which need not
// exist. It changes nothing. Its error has all of the templates' faults.
func Compare(options Options, dir string) (*Output, error) {
	if err := checkSeparate(options.Templates, dir); err != nil {
		return nil, err
	}
	files, err := render(options)
	if err != nil {
		return nil, err
	}
	o, warn := &Output{changes: []Change{}, dir: dir}, options.Warn
	if o.saved, _, err = o.read(recordFile); err != nil {
		return nil, err
	}
	if o.saved != nil && json.Unmarshal(o.saved, &o.record) != nil {
		warn(filepath.Join(dir, recordFile) + " is damaged, so any file that differs counts as edited")
		o.record = record{}
	}
	stale := o.record.Written
	o.record.Written = map[string]string{}
	maps.Copy(o.record.Written, stale)
	for _, f := range files {
		delete(stale, f.path)
		if err := o.compare(f); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stale)) {
		switch old, exists, err := o.read(name); {
		case err == nil && exists && digest(old) == stale[name]:
			o.changes = append(o.changes, Change{Path: name, Action: Remove, Diff: diff(name, old, nil)})
		case err != nil || exists:
			warn(filepath.Join(dir, name) + " has no template now; it was edited, so it stays")
			fallthrough
		default:
			delete(o.record.Written, name)
		}
	}
	return o, nil
}

func (o *Output) compare(f file) error {
	if f.mode.IsDir() {
		o.folders = append(o.folders, f)
		return nil
	}
	old, exists, err := o.read(f.path)
	switch {
	case err != nil:
		return err
	case !exists:
		o.changes = append(o.changes, Change{Path: f.path, Action: Create, Diff: diff(f.path, nil, f.data), wanted: f})
	case bytes.Equal(old, f.data):
		o.record.Written[f.path] = digest(old)
	default:
		edited := digest(old) != o.record.Written[f.path]
		o.changes = append(o.changes, Change{Path: f.path, Action: Update, Edited: edited, Diff: diff(f.path, old, f.data), old: old, wanted: f})
	}
	return nil
}

func (o *Output) read(name string) (data []byte, exists bool, err error) {
	if !filepath.IsLocal(name) {
		return nil, false, nil
	}
	full := filepath.Join(o.dir, name)
	info, err := os.Stat(full)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err == nil {
		data, err = readFile(full, info)
	}
	return data, true, err
}

// edited are the changes that would overwrite somebody's work.
func (o *Output) edited() []Change {
	return slices.DeleteFunc(slices.Clone(o.changes), func(c Change) bool { return !c.Edited })
}
