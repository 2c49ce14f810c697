package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/store"
)

func TestTheOwnersFileIsReadAsPeopleWriteIt(t *testing.T) {
	const refused = "an owner ID is"
	for text, want := range map[string]string{
		"lab-7\n":               "lab-7",
		"\ufeff lab-7 \r\n":     "lab-7",
		"\n":                    "",
		"Lab 7":                 refused,
		"one\ntwo\n":            refused,
		strings.Repeat("a", 64): refused,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, store.OwnerFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := store.ReadOwner(dir)
		if err != nil && strings.Contains(err.Error(), "owner:1: "+refused) {
			got = refused
		}
		if got != want {
			t.Errorf("%q gave %q (%v), want %q", text, got, err, want)
		}
	}
}
