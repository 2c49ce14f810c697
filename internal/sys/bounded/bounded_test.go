package bounded

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyARegularFileWithinTheLimitIsRead(t *testing.T) {
	dir := t.TempDir()
	full := strings.Repeat("x", MiB)
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "full"), []byte(full), 0o600),
		os.WriteFile(filepath.Join(dir, "over"), []byte(full+"x"), 0o600),
		syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if text, err := ReadFile(filepath.Join(dir, "full"), MiB); string(text) != full || err != nil {
		t.Errorf("a file at the limit gives %d bytes, and the error %v", len(text), err)
	}
	for name, want := range map[string]string{
		"over":   "over: the file is over the limit of 1 MiB",
		"pipe":   "pipe: it is not a regular file",
		"absent": "absent: no such file or directory",
	} {
		_, err := ReadFile(filepath.Join(dir, name), MiB)
		if _, named := errors.AsType[*os.PathError](err); !named || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
