package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// verdict records how a helper would have stopped its test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skipf(format string, args ...any) { v.text = "skip: " + fmt.Sprintf(format, args...) }

func (v *verdict) Fatalf(format string, args ...any) {
	v.text = "fail: " + fmt.Sprintf(format, args...)
}

func TestMissingPeerSkipsUnlessRequired(t *testing.T) {
	for required, want := range map[string]string{
		"":  "skip: no-such-peer is not installed; run scripts/install-peers",
		"1": "fail: no-such-peer is not installed; run scripts/install-peers",
	} {
		t.Setenv("EBROKER_REQUIRE_PEERS", required)
		v := &verdict{TB: t}
		Peer(v, "no-such-peer")
		if v.text != want {
			t.Errorf("EBROKER_REQUIRE_PEERS=%s: got %q, want %q", required, v.text, want)
		}
	}
}

func TestTheScriptsPeerWinsOverOneOnPath(t *testing.T) {
	peers := t.TempDir()
	t.Setenv("EBROKER_PEERS", peers)
	want := filepath.Join(peers, "some-environment", "bin", "sleep")
	if err := os.MkdirAll(filepath.Dir(want), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(want, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	if got := Peer(&verdict{TB: t}, "sleep"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPeerEndsWithItsTest(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	t.Run("start", func(t *testing.T) { Start(t, cmd) })
	if cmd.ProcessState == nil {
		t.Error("the peer outlived its test")
	}
}
