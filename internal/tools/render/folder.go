package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// maxFile is the limit on any configuration file.
const maxFile = 16 << 20

// readFolder reads a tree of templates, and the access to its top. It follows links,
// since one role's template is often a link to another's, and passes over version
// control's files.
func readFolder(root string) (top access, files []file, err error) {
	var faults []error
	var visit func(name string, above []fs.FileInfo) error
	visit = func(name string, above []fs.FileInfo) error {
		full := filepath.Join(root, name)
		info, err := os.Stat(full)
		switch {
		case err != nil:
			return err
		case !info.IsDir() && name == "":
			return fmt.Errorf("%s is not a folder", full)
		case !info.IsDir():
			data, err := readFile(full, info)
			files = append(files, file{path: name, data: data, access: reach(root, name, info)})
			return err
		case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
			return fmt.Errorf("%s is a link to a folder that holds it", full)
		}
		entries, err := os.ReadDir(full)
		if name == "" {
			top = accessOf(info)
		} else {
			files = append(files, file{path: name, isFolder: true, access: reach(root, name, info)})
		}
		for _, e := range entries {
			if !slices.Contains([]string{".git", ".hg", ".svn", recordFile}, e.Name()) {
				faults = append(faults, visit(path.Join(name, e.Name()), append(above, info)))
			}
		}
		return err
	}
	err = visit("", nil)
	return top, files, errors.Join(append(faults, err)...)
}

func readFile(name string, info fs.FileInfo) ([]byte, error) {
	switch {
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file", name)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxFile>>20)
	}
	return os.ReadFile(name)
}

// checkSeparate refuses an output folder that is the templates' or lies in it, where
// one run's output would be the next one's templates.
func checkSeparate(templates, out string) error {
	source, err := os.Stat(templates)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(out)
	for below := ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			dir = target
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, source) {
			return fmt.Errorf("%s is in the folder of templates; write to another", out)
		}
	}
	return err
}
