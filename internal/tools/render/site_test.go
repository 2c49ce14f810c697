package render

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// site is a folder of templates, and one for the output.
type site struct {
	Options
	t        *testing.T
	out      string
	warnings []string
}

func newSite(t *testing.T, files map[string]string) *site {
	s := &site{t: t, out: filepath.Join(t.TempDir(), "conf")}
	s.Options = Options{
		Templates: t.TempDir(), Role: Master, Cluster: "lab", Managers: []string{"head"},
		Warn: func(message string) { s.warnings = append(s.warnings, message) },
	}
	for name, text := range files {
		s.write(s.Templates, name, text)
	}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(dir, name, text string) {
	s.t.Helper()
	s.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	s.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func (s *site) apply(force bool, then func() error) (Report, error) {
	out, err := Compare(s.Options, s.out)
	if err != nil {
		return Report{}, err
	}
	return out.Apply(force, then)
}

// render gives all that the output folder then holds.
func (s *site) render() map[string]string {
	s.t.Helper()
	_, err := s.apply(false, nil)
	s.must(err)
	return s.output()
}

func (s *site) output() map[string]string {
	s.t.Helper()
	files, folder := map[string]string{}, os.DirFS(s.out)
	s.must(fs.WalkDir(folder, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || name == recordFile {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
