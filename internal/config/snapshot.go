package config

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// Files is what one load found at each path that it tried. It is not changed afterwards.
type Files struct {
	dir    string
	states map[string]fileState
	// texts are those of LSF's files of sections, which are read again as time passes.
	texts map[string]fileText
	// sections are those of lsf.shared and lsf.cluster.<cluster>, by the file's name.
	sections map[string][]*lsfconf.Section
}

// fileState is enough to tell that a file has changed, and holds no secret.
type fileState struct {
	absent bool
	sum    [sha256.Size]byte
	// settled is set if any later write must show in the file's size or time.
	settled fs.FileInfo
}

type fileText struct {
	data []byte
	err  error
}

// readFile gives a file and its state. Its error has no path in it.
func readFile(path string) ([]byte, fileState, error) {
	const clockGrain = 3 * time.Second
	var state fileState
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() > clockGrain {
		state.settled = info
	}
	data, err := lenientjson.ReadFile(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	state.sum = sha256.Sum256(data)
	return data, state, err
}

// note keeps the first state of a path, since something may have been taken from it.
func (f *Files) note(path string, state fileState) {
	if f.states == nil {
		f.states = map[string]fileState{}
	}
	if _, known := f.states[path]; !known {
		f.states[path] = state
	}
}

// Files gives those that the configuration was loaded from, or nil if it was
// made otherwise. It is the same value for as long as they are not loaded again.
func (c *Config) Files() *Files { return c.files }

// Sections gives those of lsf.shared or lsf.cluster.<cluster> as it was loaded: from
// wherever it lies, and with what it includes.
func (f *Files) Sections(name string) (sections []*lsfconf.Section, loaded bool) {
	if f == nil {
		return nil, false
	}
	sections, loaded = f.sections[name]
	return slices.Clone(sections), loaded
}

// Changed looks at the disk, and names the files that have been changed, removed or
// added since the load, as problems name them.
func (f *Files) Changed() []string {
	if f == nil {
		return nil
	}
	var changed []string
	for path, state := range f.states {
		if state.differsAt(path) {
			changed = append(changed, strings.TrimPrefix(path, f.dir+"/"))
		}
	}
	slices.Sort(changed)
	return changed
}

func (s fileState) differsAt(path string) bool {
	if s.absent {
		return exists(path)
	}
	if was := s.settled; was != nil {
		if now, err := os.Stat(path); err == nil && os.SameFile(was, now) && was.Size() == now.Size() && was.ModTime().Equal(now.ModTime()) {
			return false
		}
	}
	_, now, _ := readFile(path) // one that cannot be read has the sum of an empty one
	return now.sum != s.sum || !exists(path)
}
