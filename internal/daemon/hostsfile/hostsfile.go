// Package hostsfile keeps one marked block in a file like /etc/hosts, and
// touches no other line.
package hostsfile

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"github.com/google/renameio/v2"

	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
	"github.com/ebroker-project/ebroker/internal/sys/bounded"
)

// maxSize leaves room for some two million hosts.
const maxSize = 256 * bounded.MiB

// Entry is one host. One whose name or address could not stand in the file is left out.
type Entry struct{ Address, Name string }

// Update makes a cluster's block hold the entries, in order. With none, there
// is no block. The file is written only if that changes it.
func Update(path, cluster string, entries []Entry) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := bounded.ReadFile(path, maxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := replace(string(old), cluster, entries)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	if text == string(old) {
		return nil
	}
	err = renameio.WriteFile(path, []byte(text), 0o644, renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(path)))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) {
		return overwrite(path, text) // the file is a mount point, or only it is ours to write
	}
	return err
}

// overwrite never leaves the file empty, as truncating it first would. It makes
// the room that it needs first, so that a full disk spoils none of the site's lines.
func overwrite(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return errors.Join(err, f.Close())
	}
	room := strings.Repeat("\n", max(0, len(text)-int(info.Size())))
	if _, err := f.WriteAt([]byte(room), info.Size()); err != nil {
		return errors.Join(err, f.Truncate(info.Size()), f.Close())
	}
	if _, err = f.WriteString(text); err == nil {
		err = errors.Join(f.Truncate(int64(len(text))), f.Sync())
	}
	return errors.Join(err, f.Close())
}

func replace(text, cluster string, entries []Entry) (string, error) {
	begin, end := "# BEGIN ebroker "+cluster, "# END ebroker "+cluster
	block := ""
	if lines := render(entries); lines != "" {
		block = begin + "\n" + lines + end + "\n"
	}
	var out strings.Builder
	number, openedAt := 0, 0
	for line := range strings.Lines(text) {
		number++
		switch marker := comment(line); {
		case marker == begin && openedAt == 0:
			openedAt = number
		case marker == end && openedAt != 0:
			out.WriteString(block)
			openedAt, block = 0, ""
		case marker == begin || marker == end:
			return "", fmt.Errorf("%d: %q is out of place; mend or remove the block", number, marker)
		case openedAt == 0:
			out.WriteString(line)
		}
	}
	if openedAt != 0 {
		return "", fmt.Errorf("%d: the block has no line %q; mend or remove it", openedAt, end)
	}
	if block != "" && out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
		out.WriteByte('\n')
	}
	return out.String() + block, nil
}

// comment gives the text of a line that could be a marker, or "". Lines are
// decoded only to be compared: what is written back is their own bytes.
func comment(line string) string {
	if !strings.Contains(line, "#") {
		return ""
	}
	return strings.TrimSpace(string(textfile.Decode([]byte(line))))
}

func render(entries []Entry) string {
	var lines strings.Builder
	seen := map[Entry]bool{}
	for _, e := range entries {
		address, err := netip.ParseAddr(e.Address)
		if err != nil || address.Zone() != "" || e.Name == "" || seen[e] || strings.ContainsFunc(e.Name, foreign) {
			continue
		}
		seen[e] = true
		lines.WriteString(e.Address + " " + e.Name)
		if short, _, dotted := strings.Cut(e.Name, "."); dotted && e.Name != e.Address {
			lines.WriteString(" " + short)
		}
		lines.WriteByte('\n')
	}
	return lines.String()
}

func foreign(r rune) bool {
	return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r))
}
