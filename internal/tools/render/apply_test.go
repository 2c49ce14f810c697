package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/templates"
)

func printed(t *testing.T, r Report) string {
	t.Helper()
	var text strings.Builder
	if err := r.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestAnEditByHandIsNeverLost(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "other": "1\n"})
	s.render()
	s.write(s.out, "lsf.conf", "A=1\nMINE=\x1b[2J\t2\n")
	s.write(s.Templates, "other", "2\n")
	edited := s.output()

	report, err := s.apply(false, func() error { return errors.New("it ran") })
	equal(t, errors.Is(err, ErrEdited), true)
	equal(t, printed(t, report), "lsf.conf was edited by hand, and would lose the lines marked -\n"+
		"--- a/lsf.conf\n+++ b/lsf.conf\n@@ -1,2 +1 @@\n A=1\n-MINE=\\x1b[2J\t2\n")
	equal(t, s.output(), edited)

	report, err = s.apply(true, nil)
	s.must(err)
	equal(t, printed(t, report), "updated lsf.conf; the edited file is kept as lsf.conf.bak1\nupdated other\n")
	s.write(s.out, "lsf.conf", "AGAIN=1\n")
	_, err = s.apply(true, nil)
	s.must(err)
	equal(t, s.output(), map[string]string{"lsf.conf": "A=1\n", "other": "2\n", "lsf.conf.bak1": edited["lsf.conf"], "lsf.conf.bak2": "AGAIN=1\n"})
}

func TestAnEditThatIsMovedIntoTheTemplateIsOursAgain(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	s.write(s.out, "lsf.conf", "A=2\n")
	_, err := s.apply(false, nil)
	equal(t, errors.Is(err, ErrEdited), true)
	for _, text := range []string{"A=2\n", "A=3\n"} {
		s.write(s.Templates, "default.lsf.conf", text)
		equal(t, s.render()["lsf.conf"], text)
	}

	s.write(s.out, recordFile, "{")
	s.write(s.Templates, "default.lsf.conf", "A=4\n")
	_, err = s.apply(false, nil)
	equal(t, errors.Is(err, ErrEdited), true)
}

func TestAPreviewChangesNothing(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	out, err := Compare(s.Options, s.out)
	s.must(err)
	equal(t, printed(t, out.Preview()), "--- a/lsf.conf\n+++ b/lsf.conf\n@@ -0,0 +1 @@\n+A=1\n")
	_, err = os.Stat(s.out)
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}

func TestTheSitesCommandFollowsEachChangeUntilItSucceeds(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	var saw []string
	run := func(outcome error) {
		_, _ = s.apply(false, func() error { saw = append(saw, s.output()["lsf.conf"]); return outcome })
	}
	run(nil)
	run(nil)
	s.write(s.Templates, "default.lsf.conf", "A=2\n")
	run(errors.New("a host is down"))
	run(nil)
	run(nil)
	equal(t, saw, []string{"A=1\n", "A=2\n", "A=2\n"})
}

func TestAFileWithNoTemplateGoesOnlyByForceAndNeverIfItWasEdited(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.cluster": "# ours", "lsbatch/default/configdir/lsb.users": ""})
	s.render()
	s.write(s.out, "lsbatch/lab/configdir/lsb.users", "# mine")
	s.write(s.out, "notes", "mine")
	s.Cluster = "west"
	s.refuses(`"lsf.cluster.lab" has no template now`)
	_, err := s.apply(true, nil)
	s.must(err)
	equal(t, s.render(), map[string]string{
		"lsf.cluster.west": "# ours", "lsf.cluster.lab.bak1": "# ours",
		"lsbatch/west/configdir/lsb.users": "", "lsbatch/lab/configdir/lsb.users": "# mine", "notes": "mine",
	})
}

// refuses checks that a render fails, changes no file and runs no command.
func (s *site) refuses(reason string) {
	s.t.Helper()
	before := s.output()
	_, err := s.apply(false, func() error { s.t.Error("the command ran"); return nil })
	mentions(s.t, fmt.Sprint(err), reason)
	equal(s.t, s.output(), before)
}

func TestWhatTheLastRenderHadIsMissed(t *testing.T) {
	const queues = "lsbatch/default/configdir/lsb.queues"
	remove := func(name string) func(*site) {
		return func(s *site) { s.must(os.RemoveAll(filepath.Join(s.Templates, name))) }
	}
	for name, c := range map[string]struct {
		lose func(*site)
		kept string
	}{
		"a template":        {remove("default.lsf.shared"), "lsf.shared"},
		"a folder":          {remove("lsbatch"), "lsbatch/lab/configdir/lsb.queues"},
		"the role's own":    {remove("default.lsf.conf.master"), "lsf.conf"},
		"a template's text": {func(s *site) { s.write(s.Templates, queues, "\n") }, "lsbatch/lab/configdir/lsb.queues"},
		"all but a comment": {func(s *site) { s.write(s.Templates, queues, "# x\r\n") }, "lsbatch/lab/configdir/lsb.queues"},
		"the site":          {func(s *site) { s.Borrowed = nil }, "lsf.shared"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, map[string]string{
				"default.lsf.conf": "A=1\n", "default.lsf.conf.master": "A=2\n",
				"default.lsf.shared": "Begin Cluster\nClusterName\nlab\nEnd Cluster\n", queues: "Begin Queue\nQUEUE_NAME=normal\nEnd Queue\n",
			})
			s.Borrowed = attributes(templates.Attribute{Name: "awshost", Kind: templates.Boolean})
			before := s.render()
			c.lose(s)
			s.refuses("is missing or empty")
			s.refuses("is missing or empty")
			_, err := s.apply(true, nil)
			s.must(err)
			equal(t, s.render()[c.kept+".bak1"], before[c.kept])
		})
	}
}

func TestAFailureHalfWayPutsEverythingBack(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "z": "1"})
	s.render()
	s.write(s.out, "lsf.conf", "MINE=1\n")
	s.write(s.Templates, "new/file", "")
	s.write(s.Templates, "z", "2")
	out, err := Compare(s.Options, s.out)
	s.must(err)
	s.write(s.out, "z", "typed meanwhile")
	_, err = out.Apply(true, func() error { t.Error("the command ran"); return nil })
	mentions(t, fmt.Sprint(err), "no file is changed", "z changed while render ran")
	equal(t, s.output(), map[string]string{"lsf.conf": "MINE=1\n", "z": "typed meanwhile"})
	_, err = os.Stat(filepath.Join(s.out, "new"))
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}

func TestALinkToNothingIsNotReplaced(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	s.must(errors.Join(os.Mkdir(s.out, 0o755), os.Symlink("unmounted/lsf.conf", filepath.Join(s.out, "lsf.conf"))))
	_, err := s.apply(true, nil)
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}

func TestOneRenderAtATime(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	_, err := s.apply(false, func() error { s.refuses("another render is writing"); return nil })
	s.must(err)
}

func TestAFileIsReplacedWholeAndKeepsItsModeAndLinks(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n", "hook": "#!/bin/sh\n"})
	s.must(os.Chmod(filepath.Join(s.Templates, "hook"), 0o755))
	s.render()
	link, target := filepath.Join(s.out, "lsf.conf"), filepath.Join(s.out, "target")
	s.must(errors.Join(os.Rename(link, target), os.Symlink("target", link), os.Chmod(target, 0o640), os.Link(target, target+"-old")))

	s.write(s.Templates, "default.lsf.conf", "A=2\n")
	equal(t, s.render(), map[string]string{"lsf.conf": "A=2\n", "target": "A=2\n", "target-old": "A=1\n", "hook": "#!/bin/sh\n"})
	for name, want := range map[string]fs.FileMode{"target": 0o640, "hook": 0o755} {
		info, err := os.Stat(filepath.Join(s.out, name))
		s.must(err)
		equal(t, info.Mode(), want)
	}
}

func TestAFileThatCannotBeWrittenStopsAll(t *testing.T) {
	s := newSite(t, map[string]string{"default.lsf.conf": "A=1\n"})
	s.render()
	s.write(s.Templates, "default.lsf.conf", "A=2\n")
	s.write(s.Templates, "z/file", "")
	out, err := Compare(s.Options, s.out)
	s.must(err)
	s.write(s.out, "z", "in the way")
	if _, err := out.Apply(false, nil); err == nil {
		t.Error("there is no error")
	}
	equal(t, s.output(), map[string]string{"lsf.conf": "A=1\n", "z": "in the way"})
}
