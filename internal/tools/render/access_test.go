package render

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

type modes map[string]fs.FileMode

func (s *site) chmod(dir string, all modes) {
	s.t.Helper()
	for name, mode := range all {
		s.must(os.Chmod(filepath.Join(dir, name), mode))
	}
}

func (s *site) hasModes(want modes) {
	s.t.Helper()
	got := modes{}
	for name := range want {
		info, err := os.Stat(filepath.Join(s.out, name))
		s.must(err)
		got[name] = info.Mode().Perm()
	}
	equal(s.t, got, want)
}

func TestANewCopyIsNoMoreOpenThanItsSource(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "aws/keys/id": "secret", "lsbatch/default/x": ""})
	vault := t.TempDir()
	s.write(vault, "key", "secret")
	s.must(errors.Join(os.Chmod(vault, 0o700), os.Symlink(filepath.Join(vault, "key"), filepath.Join(s.Templates, "linked"))))
	s.chmod(s.Templates, modes{".": 0o750, "aws": 0o700, "lsbatch/default": 0o710})
	s.render()
	s.hasModes(modes{".": 0o750, "aws": 0o700, "lsbatch/lab": 0o710, "linked": 0o600, "lsf.conf": 0o644, recordFile: 0o600})
}

func TestAnOpenOutputFolderDoesNotOpenPrivateTemplates(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "aws/id": "secret"})
	s.out = t.TempDir()
	s.chmod(s.out, modes{".": 0o755})
	s.chmod(s.Templates, modes{".": 0o700})
	s.render()
	s.hasModes(modes{".": 0o755, "aws": 0o700, "lsf.conf": 0o600})
}

func TestACopyFollowsATemplateThatBecomesPrivate(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "aws/id": "secret", "same": "1", "changed": "1"})
	s.render()
	s.write(s.Templates, "changed", "secret")
	s.chmod(s.Templates, modes{"aws": 0o700, "same": 0o600, "changed": 0o640})
	s.render()
	s.hasModes(modes{"aws": 0o700, "same": 0o600, "changed": 0o640})

	s.chmod(s.Templates, modes{"default.lsf.conf": 0o600})
	s.refuses("LSF's users may need to read it")
	_, err := s.apply(true, nil)
	s.must(err)
	s.hasModes(modes{"lsf.conf": 0o600})
}

func TestAnotherGroupGetsOnlyWhatEveryoneHas(t *testing.T) {
	equal(t, access{mode: 0o640, group: 1}.allows(2), 0o600)
	equal(t, access{mode: 0o664, group: 1}.allows(2), 0o644)
}
