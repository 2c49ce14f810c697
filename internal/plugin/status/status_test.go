package status

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/mqtt"
)

func TestBootOutputIsOnlyInAPrivateFile(t *testing.T) {
	dir := t.TempDir()
	written := Status{At: time.Now(), Errors: []mqtt.Error{{Console: "hunter2"}}}
	if err := written.Write(dir); err != nil {
		t.Fatal(err)
	}
	public, _ := os.ReadFile(filepath.Join(dir, File))
	if strings.Contains(string(public), "hunter2") || !strings.Contains(string(public), "shown only to") {
		t.Errorf("any user reads %s", public)
	}
	if info, err := os.Stat(filepath.Join(dir, privateFile)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the private file is %v, %v", info, err)
	}
	if got, err := Read(dir); err != nil || got.Errors[0].Console != "hunter2" {
		t.Errorf("its owner reads %+v, %v", got.Errors, err)
	}
}
