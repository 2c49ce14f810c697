package hostsfile

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const block = "# BEGIN ebroker one\n10.0.0.4 a.example a\n10.0.0.5 b\n# END ebroker one\n"

var two = []Entry{{"10.0.0.4", "a.example"}, {"10.0.0.5", "b"}}

func TestOnlyTheBlockChanges(t *testing.T) {
	other := "# BEGIN ebroker two\n10.9.9.9 z\n# END ebroker two\n"
	for _, test := range []struct {
		name, before string
		entries      []Entry
		after        string
	}{
		{"an empty file", "", two, block},
		{"no final newline", "127.0.0.1 localhost", two, "127.0.0.1 localhost\n" + block},
		{"in the middle", "x\r\n# BEGIN ebroker one\r\nold\r\n# END ebroker one \r\n\ty  #z", two, "x\r\n" + block + "\ty  #z"},
		{"beside another cluster's", other, two, other + block},
		{"twice", block + "x\n" + block, two, block + "x\n"},
		{"no hosts", "x\n" + block + "y\n", nil, "x\ny\n"},
		{"repeats and forgeries", "", append(two, two[0], Entry{"10.0.0.6", "c\n1.2.3.4 bank"}, Entry{"", "d"}, Entry{"10.0.0.7", ""}), block},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := replace(test.before, "one", test.entries); got != test.after || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, test.after)
			}
		})
	}
}

func TestABrokenBlockIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"x\n# BEGIN ebroker one\n10.1.1.1 mine\n": "hosts:2: the block has no line",
		"x\ny\n# END ebroker one\n":               "hosts:3: ",
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		err := Update(path, "one", two)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%q became %q with error %v; want it unchanged, and %q", text, after, err, want)
		}
	}
}

func TestALinkAndAModeSurvive(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "hosts"), filepath.Join(t.TempDir(), "link")
	if err := os.WriteFile(target, []byte("x\n"), 0o640); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	if err := Update(link, "one", two); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(text) != "x\n"+block || info.Mode().Perm() != 0o640 {
		t.Errorf("the target holds %q with mode %v", text, info.Mode())
	}
	if err := overwrite(target, "y\n"); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(link); string(text) != "y\n" {
		t.Errorf("written in place, it holds %q", text)
	}
}

func TestAWriteInPlaceThatHasNoRoomSpoilsNothing(t *testing.T) {
	const own = "127.0.0.1 localhost\n"
	path := filepath.Join(t.TempDir(), "hosts")
	var limit syscall.Rlimit
	if err := errors.Join(os.WriteFile(path, []byte(own), 0o644), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 30, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	failure := overwrite(path, block+own)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); failure == nil || string(text) != own {
		t.Errorf("got %v, and the file holds %q", failure, text)
	}
}

func TestAHugeFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, maxSize+1)); err != nil {
		t.Fatal(err)
	}
	err := Update(path, "one", two)
	if info, _ := os.Stat(path); err == nil || !strings.Contains(err.Error(), "over the limit of 256 MiB") || info.Size() != maxSize+1 {
		t.Errorf("it now has %d bytes, and the error is %v", info.Size(), err)
	}
}

// blocks matches those of the cluster "one", with whatever space an editor may leave around a marker.
var blocks = regexp.MustCompile(strings.ReplaceAll(`(?ms)^\x{feff}?~# BEGIN ebroker one~\n.*?^\x{feff}?~# END ebroker one~(\n|\z)`, "~", `[\t\v\f\r\x85\pZ]*`))

func FuzzOnlyTheBlockChanges(f *testing.F) {
	f.Add("127.0.0.1 localhost", "10.0.0.4", "a.example")
	f.Add("\ufeff"+block+"x\r\n"+strings.ReplaceAll(block, "one", "one-b")+block+"y", "fe80::1", "b")
	f.Add("x\n # BEGIN ebroker one\r\nold\n# END ebroker one ", "10.0.0.4", "c\n# END ebroker one")
	f.Add("# END ebroker one\n", "::1%\n", ".")
	f.Fuzz(func(t *testing.T, before, address, name string) {
		entries := []Entry{{address, name}}
		after, err := replace(before, "one", entries)
		if err != nil {
			return
		}
		// A last line gains its end if the block goes after it.
		if was, is := blocks.ReplaceAllString(before, ""), blocks.ReplaceAllString(after, ""); is != was && (is != was+"\n" || strings.HasSuffix(was, "\n")) {
			t.Errorf("outside the block, %q became %q", was, is)
		}
		if kept := blocks.FindAllString(after, -1); len(kept) > 1 || len(kept) == 1 && strings.Count(kept[0], "\n") != 3 {
			t.Errorf("one host gives the blocks %q", kept)
		}
		if again, err := replace(after, "one", entries); again != after || err != nil {
			t.Errorf("a second time, %q becomes %q, %v", after, again, err)
		}
	})
}
