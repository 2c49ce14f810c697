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
	"strings"
)

// recordFile is kept in the output folder.
const recordFile = ".ebroker-render.json"

// record is what tells our files from those that were edited by hand.
type record struct {
	// Written has the SHA-256 of each file as it was last written.
	Written map[string]string `json:"written"`
	// Inputs are the templates of the last run.
	Inputs []string `json:"inputs,omitempty"`
	// CommandPending says that files have changed, and the site's command has not succeeded since.
	CommandPending bool `json:"owed,omitempty"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Action is what a file needs.
type Action string

// The actions. Only a file that is as it was written is ever removed. A file or
// folder is restricted where it is more open than its template.
const (
	Create   Action = "create"
	Update   Action = "update"
	Remove   Action = "remove"
	Restrict Action = "restrict"
)

// Change is a difference between the output folder and what is rendered.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	// Edited says that the file is not as it was written, or was never ours.
	Edited bool `json:"edited"`
	// KeptAs is the copy of the old file, once there is one.
	KeptAs string `json:"keptAs,omitempty"`
	Diff   string `json:"diff"`

	// old is nil for a file that is created or restricted.
	old    *file
	wanted file
}

// Output is a folder, compared with what it should hold.
type Output struct {
	changes []Change
	dir     string
	record  record
	// saved is the record as it is on disk, or nil.
	saved *file
	// recordMode hides the record's names and hashes wherever a template is private.
	recordMode fs.FileMode
	// top is for dir, should that have to be made, and folders for those in it.
	top     access
	folders []file
	doubts  []error
}

// Compare renders the templates and reads an output folder, which need not
// exist. It changes nothing. Its error has all of the templates' faults.
func Compare(options Options, dir string) (*Output, error) {
	if err := checkSeparate(options.Templates, dir); err != nil {
		return nil, err
	}
	top, sources, err := readFolder(options.Templates)
	if err != nil {
		return nil, err
	}
	files, err := render(options, sources)
	if err != nil {
		return nil, err
	}
	top.owner = -1
	o := &Output{changes: []Change{}, dir: dir, top: top, recordMode: 0o644}
	if err := o.readRecord(options.Warn); err != nil {
		return nil, err
	}
	o.compareInputs(inputs(options, sources))
	o.shield(files, options)
	stale := maps.Clone(o.record.Written)
	for _, f := range files {
		delete(stale, f.path)
		if f.mode&0o004 == 0 {
			o.recordMode = 0o600
		}
		if err := o.compare(f); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stale)) {
		o.compareStale(name)
	}
	return o, nil
}

func (o *Output) readRecord(warn func(string)) (err error) {
	o.saved, err = o.read(recordFile)
	if o.saved != nil && json.Unmarshal(o.saved.data, &o.record) != nil {
		warn(o.full(recordFile) + " is damaged, so any file that differs counts as edited")
		o.record = record{}
	}
	if o.record.Written == nil {
		o.record.Written = map[string]string{}
	}
	return err
}

// shield narrows what is put into an existing folder that is more open than the
// templates'. That folder is the site's, and keeps its mode.
func (o *Output) shield(files []file, options Options) {
	info, err := os.Stat(o.dir)
	if err != nil || !accessOf(info).exposes(o.top, true) {
		return
	}
	options.Warn(fmt.Sprintf("%s has mode %04o, so the copies in %s are as private", options.Templates, o.top.mode, o.dir))
	for i, f := range files {
		if !strings.Contains(f.path, "/") {
			files[i].access = f.behind(o.top)
		}
	}
}

func (o *Output) compare(f file) error {
	f.owner = -1
	if f.isFolder {
		o.folders = append(o.folders, f)
		if info, err := os.Stat(o.full(f.path)); err == nil {
			o.restrict(o.narrow(f, accessOf(info)), accessOf(info))
		}
		return nil
	}
	old, err := o.read(f.path)
	switch {
	case err != nil:
		return err
	case old == nil:
		o.changes = append(o.changes, Change{Path: f.path, Action: Create, Diff: diff(f.path, nil, f.data), wanted: f})
	case bytes.Equal(old.data, f.data):
		o.record.Written[f.path] = digest(old.data)
		o.restrict(o.narrow(f, old.access), old.access)
	default:
		o.changes = append(o.changes, Change{
			Path: f.path, Action: Update, Edited: digest(old.data) != o.record.Written[f.path],
			Diff: diff(f.path, old.data, f.data), old: old, wanted: o.narrow(f, old.access),
		})
	}
	return nil
}

// narrow gives a file the access that it has in the output, as far as its template allows.
func (o *Output) narrow(f file, has access) file {
	f.access = has.within(f.access, f.isFolder)
	if f.access != has && isLSFs(f.path) {
		o.doubtf("%s would go from mode %04o to %04o, since its template is private; LSF's users may need to read it", o.full(f.path), has.mode, f.mode)
	}
	return f
}

func (o *Output) restrict(f file, has access) {
	if f.access != has {
		text := fmt.Sprintf("%q goes from mode %04o to %04o\n", f.path, has.mode, f.mode)
		o.changes = append(o.changes, Change{Path: f.path, Action: Restrict, Diff: text, wanted: f})
	}
}

// compareStale looks at a file that was once written, and has no template now.
func (o *Output) compareStale(name string) {
	switch old, err := o.read(name); {
	case old != nil && digest(old.data) == o.record.Written[name]:
		o.doubtf("%q has no template now, and would be removed", name)
		o.changes = append(o.changes, Change{Path: name, Action: Remove, Diff: diff(name, old.data, nil), old: old})
		return
	case old != nil || err != nil:
		o.doubtf("%q has no template now; it was edited, so it would stay", name)
	}
	delete(o.record.Written, name)
}

func (o *Output) full(name string) string { return filepath.Join(o.dir, name) }

// read gives nil for a file that does not exist. A link to nothing is an error.
func (o *Output) read(name string) (*file, error) {
	if _, err := os.Lstat(o.full(name)); !filepath.IsLocal(name) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	info, err := os.Stat(o.full(name))
	if err != nil {
		return nil, err
	}
	data, err := readFile(o.full(name), info)
	if err != nil {
		return nil, err
	}
	return &file{path: name, data: data, access: accessOf(info)}, nil
}

// Pending tells, for any path, whether Apply would change it, and the text that it
// would then have. That is nil for a file that would be removed.
func (o *Output) Pending() func(path string) (text []byte, changes bool) {
	texts := map[string][]byte{}
	for _, f := range o.folders {
		texts[resolve(o.full(f.path))] = []byte{}
	}
	for _, c := range o.changes {
		switch path := resolve(o.full(c.Path)); c.Action {
		case Create, Update:
			texts[path] = append([]byte{}, c.wanted.data...)
		case Remove:
			texts[path] = nil
		case Restrict:
		}
	}
	return func(path string) ([]byte, bool) {
		text, changes := texts[resolve(path)]
		return text, changes
	}
}
