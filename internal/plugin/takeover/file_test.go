package takeover

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

func TestAHugeFileIsRefused(t *testing.T) {
	site := scriptproto.Site{Name: "aws", DataDir: t.TempDir()}
	path := filepath.Join(site.DataDir, sharedFile)
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, maxFileSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(site); err == nil || !strings.HasSuffix(err.Error(), path+": the file is over the limit of 256 MiB") {
		t.Errorf("the error is %v", err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(`{"requests": [{"requestId": 7, "templateId": "t", "machines": [{"machineId": "i-1", "launchtime": "5", "returnId": "r", "zone": "a/b"}, {}]}]}`)
	f.Add(`{"requests": [{"machines": [{"machineId": "_subscriptions_s_resourceGroups_a_b_providers_Microsoft.Compute_virtualMachines_v_1"}]}]}`)
	f.Add("\ufeff{\"requests\": [null")
	site := scriptproto.Site{Name: "aws", DataDir: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(site.DataDir, sharedFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		machines, err := Read(site)
		if err != nil && len(machines) > 0 {
			t.Errorf("hosts are taken from a file with the error %v", err)
		}
		for _, m := range machines {
			// LSF must be able to find the instance by the ID that it knows.
			in := m.Instance(providers.Ownership{})
			if id := scriptproto.Text(Identity(in)); id == "" || !strings.EqualFold(string(Fold(id)), string(Fold(m.ID))) || in.Ownership.Account == "" {
				t.Errorf("the machine %q is taken for %+v", m.ID, in)
			}
		}
	})
}
