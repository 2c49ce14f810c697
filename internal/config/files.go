package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
)

// Pending tells whether a file is about to change, and the text that it will
// have, which is nil if it is to be removed.
type Pending func(path string) (text []byte, changes bool)

func (p Pending) of(path string) (text []byte, changes bool) {
	if p == nil {
		return nil, false
	}
	return p(path)
}

// present is also true of a file that cannot be read and of a dangling link,
// so that neither is silently taken for a file that the site does without.
func (r *report) present(path string) bool {
	if text, changes := r.pending.of(path); changes {
		return text != nil
	}
	return exists(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// find gives the first path at which one of dirs has one of names, or "".
func (r *report) find(dirs []string, names ...string) string {
	for _, dir := range dirs {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if r.present(path) {
				return path
			}
			r.files.note(path, fileState{absent: true})
		}
	}
	return ""
}

// under makes path absolute, taking a relative one to be in dir.
func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// read gives the place's file. One that is absent is no problem.
func (p place) read() ([]byte, bool) {
	data, err := p.report.readNoted(p.file)
	if err != nil && p.report.present(p.file) {
		p.errorf("the file cannot be read: %v", err)
	}
	return data, err == nil
}

// readNoted reads a file, and notes its state so that a change can be told of.
func (r *report) readNoted(path string) ([]byte, error) {
	if text, changes := r.pending.of(path); changes {
		if text == nil {
			return nil, fs.ErrNotExist
		}
		return text, nil
	}
	data, state, err := readFile(path)
	state.absent = err != nil && !exists(path)
	r.files.note(path, state)
	return data, err
}

// readObject reads the place's file, which holds one JSON object.
func (p place) readObject() (object, bool) {
	data, ok := p.read()
	if !ok {
		return object{}, false
	}
	root, err := lenientjson.Parse(data)
	if e, ok := errors.AsType[*lenientjson.SyntaxError](err); ok {
		p.on(e.Line).errorf("%s", e.Cause)
		return object{}, false
	}
	if root.Kind != lenientjson.Object {
		p.on(root.Line).errorf("the file must hold one object, in { }")
		return object{}, false
	}
	return p.object(root), true
}

// entries gives the objects of a list. Problems with one name it by its nameKey.
func (p place) entries(list []*lenientjson.Value, kind, nameKey string) []object {
	var objects []object
	for _, node := range list {
		if node.Kind != lenientjson.Object {
			p.on(node.Line).errorf("a %s must be an object, in { }", kind)
			continue
		}
		o := p.object(node)
		if name := textOf(node.Get(nameKey)); name != "" {
			o.place = o.about(kind, name)
		}
		objects = append(objects, o)
	}
	return objects
}

// textOf is the trimmed text of a scalar, which may be absent.
func textOf(v *lenientjson.Value) string {
	if v == nil {
		return ""
	}
	return strings.TrimSpace(v.Text)
}

// force puts keys in place of the object's own; an empty value only removes.
func (o object) force(keys map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		o.node.Members = slices.DeleteFunc(o.node.Members, func(m lenientjson.Member) bool { return strings.EqualFold(m.Key, key) })
		if keys[key] != "" {
			o.node.Members = append(o.node.Members, lenientjson.Member{Key: key, Value: &lenientjson.Value{Kind: lenientjson.String, Text: keys[key]}})
		}
	}
}
