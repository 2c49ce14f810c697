package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// StandIn puts a shell script first on PATH, under a program's name, until the test ends.
func StandIn(t testing.TB, program, script string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}
