package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/storetest"
)

func TestBackend(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Backend {
		path := filepath.Join(t.TempDir(), File)
		return func() store.Backend {
			b, err := openFile(path, false)
			must(t, err)
			return b
		}
	})
}

// folder is a state folder in which a daemon has left some hosts.
type folder struct {
	*testing.T
	dir, file, owner string
	records          fleet.Records
}

func newFolder(t *testing.T) folder {
	dir := filepath.Join(t.TempDir(), "state")
	s, err := Open(t.Context(), dir, Options{})
	must(t, err)
	f := folder{t, dir, filepath.Join(dir, File), s.Owner(), storetest.Records(40)}
	// Twice, since bbolt rightly falls back on the commit before a torn one.
	for range 2 {
		must(t, s.Commit(t.Context(), fleet.Changes{Put: f.records}))
	}
	must(t, s.Close())
	return f
}

func (f folder) read() []byte {
	data, err := os.ReadFile(f.file)
	must(f.T, err)
	return data
}

// survives opens a file that has come to harm. It must either have all its
// records, or be kept aside as it was for an empty one with the same owner.
func (f folder) survives(harm string, data []byte) (damaged bool) {
	f.Helper()
	must(f.T, os.Remove(f.file))
	must(f.T, os.WriteFile(f.file, data, 0o600))
	want := f.records
	s, err := Open(f.Context(), f.dir, Options{Damaged: func(_ error, keptAs string) {
		damaged, want = true, fleet.Records{}
		if kept, _ := os.ReadFile(keptAs); !bytes.Equal(kept, data) {
			f.Errorf("%s: what is kept aside is not the file as it was found", harm)
		}
	}})
	if err != nil {
		f.Errorf("%s: %v", harm, err)
		return false
	}
	defer s.Close()
	if got, err := s.Load(f.Context()); err != nil || !reflect.DeepEqual(got, want) || s.Owner() != f.owner {
		f.Errorf("%s: damage reported: %t; it has %d hosts (%v) and owner %s, want %d and %s", harm, damaged, len(got.Hosts), err, s.Owner(), len(want.Hosts), f.owner)
	}
	if err := s.Commit(f.Context(), fleet.Changes{Put: f.records}); err != nil {
		f.Errorf("%s: it opens, and cannot be written: %v", harm, err)
	}
	return damaged
}

func TestAFileCutShortAnywhereIsWholeOrKeptAside(t *testing.T) {
	f := newFolder(t)
	whole, damaged := f.read(), 0
	for size := 0; size < len(whole); size += os.Getpagesize() * 3 / 2 {
		if f.survives(fmt.Sprintf("cut at %d", size), whole[:size]) {
			damaged++
		}
	}
	if damaged < 5 {
		t.Errorf("only %d cuts did any damage", damaged)
	}
}

func TestAFileWithAnyPageSpoiltIsWholeOrKeptAside(t *testing.T) {
	f := newFolder(t)
	whole, page, damaged := f.read(), os.Getpagesize(), 0
	noise := rand.NewChaCha8([32]byte{})
	for at := 0; at < len(whole); at += page {
		for name, spoil := range map[string]func([]byte){
			"zeros":                  func(p []byte) { clear(p) },
			"noise":                  func(p []byte) { _, _ = noise.Read(p) },
			"zeros after its header": func(p []byte) { clear(p[16:]) },
			"noise after its header": func(p []byte) { _, _ = noise.Read(p[16:]) },
		} {
			data := bytes.Clone(whole)
			spoil(data[at : at+page])
			if f.survives(fmt.Sprintf("page %d of %s", at/page, name), data) {
				damaged++
			}
		}
	}
	if damaged < 20 {
		t.Errorf("only %d pages mattered", damaged)
	}
}

func TestAnotherKindOfFileIsKeptAside(t *testing.T) {
	if !newFolder(t).survives("text", bytes.Repeat([]byte("not a database\n"), 5000)) {
		t.Error("no damage was reported")
	}
}

func TestOnlyACallerWhoIsToldHasADamagedFileMoved(t *testing.T) {
	f := newFolder(t)
	must(t, os.Truncate(f.file, 5000))
	if _, err := Open(t.Context(), f.dir, Options{}); !errors.Is(err, store.ErrDamaged) || len(f.read()) != 5000 {
		t.Errorf("got %v and a file of %d bytes, want it refused and left", err, len(f.read()))
	}
}

func TestEitherFileKeepsTheOwnerWhenTheOtherIsDeleted(t *testing.T) {
	for _, name := range []string{File, store.OwnerFile} {
		f := newFolder(t)
		must(t, os.Remove(filepath.Join(f.dir, name)))
		s, err := Open(t.Context(), f.dir, Options{})
		must(t, err)
		if beside, _ := store.ReadOwner(f.dir); s.Owner() != f.owner || beside != f.owner {
			t.Errorf("without %s the owner is %q, and %q beside it; want %q", name, s.Owner(), beside, f.owner)
		}
		must(t, s.Close())
	}
}

func TestAnotherOwnersFileIsRefused(t *testing.T) {
	f := newFolder(t)
	must(t, store.WriteOwner(f.dir, "another"))
	_, err := Open(t.Context(), f.dir, Options{})
	if err == nil || !strings.Contains(err.Error(), f.owner) || !strings.Contains(err.Error(), "another") {
		t.Errorf("got %v, want both owners named", err)
	}
}

func TestANewerFormatIsRefusedAndLeftUntouched(t *testing.T) {
	f := newFolder(t)
	b, err := openFile(f.file, false)
	must(t, err)
	must(t, b.Write(t.Context(), []store.Entry{{Kind: "meta", Key: "format", Value: []byte(strconv.Itoa(store.Format + 1))}}))
	must(t, b.Close())
	before := f.read()

	_, err = Open(t.Context(), f.dir, Options{Damaged: func(cause error, _ string) { t.Errorf("it was taken for damaged: %v", cause) }})
	if !errors.Is(err, store.ErrNewer) || !bytes.Equal(f.read(), before) {
		t.Errorf("got %v; the file is unchanged: %t", err, bytes.Equal(f.read(), before))
	}
}

func TestAFolderIsOpenToOneProcessAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first, err := Open(t.Context(), dir, Options{})
		must(t, err)
		// Not even the loss of the store's file lets a second in.
		must(t, os.Remove(filepath.Join(dir, File)))
		if _, err := Open(t.Context(), dir, Options{Wait: time.Second}); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), strconv.Itoa(os.Getpid())) {
			t.Errorf("got %v, want it in use by this process", err)
		}

		time.AfterFunc(time.Second, func() { first.Close() })
		second, err := Open(t.Context(), dir, Options{Wait: 2 * time.Second})
		must(t, err)
		must(t, second.Close())
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
