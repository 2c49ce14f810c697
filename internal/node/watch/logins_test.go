package watch

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

func TestWhichProcessesAreLogins(t *testing.T) {
	const console, pseudoTerminal = "1025", "34816"
	for _, c := range []struct {
		cmdline, terminal string
		want              bool
	}{
		{"vi|", pseudoTerminal, true},
		{"-bash|", console, true},
		{"sshd: ann@notty|", "0", true},
		{"sshd-session: ann [priv]|", "0", true},
		{"sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups|", "0", false},
		{"/sbin/agetty|-o|", console, false},
	} {
		proc := procWith(t, c.cmdline, "")
		if err := os.WriteFile(proc+"/20/stat", []byte("20 (a) S 1 20 20 "+c.terminal+" -1"), 0o644); err != nil {
			t.Fatal(err)
		}
		if got, err := LoggedIn(proc, proc+"/absent"); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}

func TestTheTableOfLogins(t *testing.T) {
	record := func(kind uint16, pid int) []byte {
		data := make([]byte, utmpRecordSize())
		binary.NativeEndian.PutUint16(data, kind)
		binary.NativeEndian.PutUint32(data[4:], uint32(pid))
		return data
	}
	proc, utmp := procWith(t, "init|", ""), filepath.Join(t.TempDir(), "utmp")
	for name, c := range map[string]struct {
		table       []byte
		want, fails bool
	}{
		"empty":          {},
		"a login":        {table: append(record(2, 0), record(7, os.Getpid())...), want: true},
		"logged out":     {table: record(8, os.Getpid())},
		"a stale record": {table: record(7, 1<<30)},
		"damaged":        {table: []byte("x"), fails: true},
	} {
		if err := os.WriteFile(utmp, c.table, 0o644); err != nil {
			t.Fatal(err)
		}
		if got, err := LoggedIn(proc, utmp); got != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
	if _, err := LoggedIn(proc, t.TempDir()); err == nil {
		t.Error("a table that cannot be read gives no error")
	}
}
