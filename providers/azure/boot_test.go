package azure

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/templates"
)

func TestCustomScriptIsFetchedAndRunWithItsVariables(t *testing.T) {
	bash := testenv.Peer(t, "bash")
	testenv.Peer(t, "curl")
	const query = "a='$b'&c=1"
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `printf '%s\n' "$note" "$NOTE" "$RC_ACCOUNT" "$template_id"; cat <<'END'`+"\n"+r.URL.RawQuery+"\nEND\n")
	}))
	defer files.Close()

	const note = `it's $HOME; "a" \`
	spec := Spec{CustomScriptURI: files.URL + "/boot.sh?" + query}
	l := launchOf(&templates.Template{ID: "small", UserData: []templates.Pair{{Key: "note", Value: note}}}, 1, 1)
	cmd := exec.CommandContext(t.Context(), bash, "-c", spec.customData(l))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "HOME=" + t.TempDir()}
	got, err := cmd.CombinedOutput()
	if want := note + "\n" + note + "\nverif\nsmall\n" + query + "\n"; err != nil || string(got) != want {
		t.Errorf("the script printed %q with error %v, want %q", got, err, want)
	}
}
