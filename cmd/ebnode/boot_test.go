package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/node/metadata"
	"github.com/ebroker-project/ebroker/internal/node/metadata/metadatatest"
	"github.com/ebroker-project/ebroker/internal/node/pci/pcitest"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// launchOf asks for a host with one GPU, whose variables are all awkward.
func launchOf(t *testing.T, scheduler string) providers.Launch {
	t.Helper()
	return providers.Launch{
		Ownership: providers.Ownership{Cluster: "burst", Provider: "aws", Template: "gpu", Account: `R&D "it's" $(x)`},
		Template: &templates.Template{
			BootScript: readFile(t, filepath.Join(testenv.Root(t), "conf/boot", scheduler, "user_data.sh")),
			Shape:      templates.Shape{Slots: 4, MemMB: 15000, GPUs: 1},
			Attributes: []templates.Attribute{{Name: "awshost", Kind: templates.Boolean, Number: 1}},
			UserData: []templates.Pair{
				{Key: "EBROKERD_HOST_PREFIX", Value: "burst"},
				{Key: "a", Value: "$HOME `x`; \\"},
				{Key: "b", Value: "two\nexport template_id=lines"},
				{Key: "c", Value: "~/it’s *"},
				{Key: "name", Value: providers.Placeholder},
			},
		},
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBootScriptsPassShellcheck(t *testing.T) {
	shellcheck := testenv.Peer(t, "shellcheck")
	for _, scheduler := range []string{"lsf", "slurm", "gridengine"} {
		l := launchOf(t, scheduler)
		for form, script := range map[string]string{"as written": l.Template.BootScript, "filled in": l.BootScript()} {
			cmd := exec.Command(shellcheck, "--norc", "-")
			cmd.Stdin = strings.NewReader(script)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s, %s: %v\n%s", scheduler, form, err, output)
			}
		}
	}
}

// image is a host whose PATH holds only ebnode and stand-ins, which log their use.
type image struct {
	t   *testing.T
	dir string
}

const installedConf = "LSB_SHAREDIR=/opt/lsf/work\nLSF_LOCAL_RESOURCES=\"[resource mine]\" # the site's\n"

func newImage(t *testing.T) image {
	t.Helper()
	i := image{t, t.TempDir()}
	files := map[string]string{"lsf.conf": installedConf, "log": ""}
	for _, name := range []string{"hostname", "systemctl"} {
		files[name] = "#!/bin/sh\necho " + name + ` "$@" >>"$LSF_ENVDIR/log"` + "\n"
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(i.dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(testenv.Build(t, "./cmd/ebnode"), filepath.Join(i.dir, "ebnode")); err != nil {
		t.Fatal(err)
	}
	return i
}

func (i image) boot(instance metadata.Instance, layout string) (output string, err error) {
	cmd := exec.Command(testenv.Peer(i.t, "bash"), "-c", launchOf(i.t, "lsf").BootScript())
	cmd.Env = []string{
		"PATH=" + i.dir,
		"LSF_ENVDIR=" + i.dir,
		"EBNODE_METADATA_URL=" + (&metadatatest.Service{Instance: instance}).Start(i.t),
		"EBNODE_SYSFS=" + pcitest.Sysfs(i.t, layout),
	}
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func (i image) expect(file, want string) {
	i.t.Helper()
	if got := readFile(i.t, filepath.Join(i.dir, file)); got != want {
		i.t.Errorf("%s holds\n%s\nwant\n%s", file, got, want)
	}
}

func TestLSFHostBootsTwiceOnEveryCloud(t *testing.T) {
	for _, instance := range metadatatest.Instances() {
		t.Run(instance.Cloud, func(t *testing.T) {
			host := newImage(t)
			for boots := 1; boots <= 2; boots++ {
				if output, err := host.boot(instance, "00:1e.0 0302 10de:1eb8"); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				host.expect("log", strings.Repeat("hostname burst-10-0-0-4\nsystemctl start lsfd\n", boots))
				host.expect("lsf.conf", strings.Replace(installedConf, "[resource mine]", "[resource mine] [resource awshost] "+
					"[resourcemap "+instance.ID+"*instanceID] [resourcemap burst*clusterName] [resourcemap aws*providerName] "+
					"[resourcemap gpu*templateID] [resourcemap R_26D_20_22it_27s_22_20_24_28x_29*rc_account]", 1))
			}
		})
	}
}

func TestLSFHostWithoutItsGPUStaysOut(t *testing.T) {
	host := newImage(t)
	output, err := host.boot(metadatatest.Instances()[0], "00:03.0 0300 1d0f:1111")
	if want := "template gpu promises 1 GPU(s), but instance i-0123456789abcdef0 has 0"; err == nil || !strings.Contains(output, want) {
		t.Errorf("got %v and %q, want a failure with %q", err, output, want)
	}
	host.expect("log", "")
	host.expect("lsf.conf", installedConf)
}
