package site_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/providers/aws"
	"github.com/ebroker-project/ebroker/providers/azure"
	"github.com/ebroker-project/ebroker/providers/google"
)

var publishedDrivers = []providers.Driver{aws.Driver, google.Driver, azure.Driver}

// TestPublishedFiles loads each configuration file that other projects have
// published, in a site of its own, and counts what it holds in a second way.
func TestPublishedFiles(t *testing.T) {
	root := testenv.Shared(t, "data/config")
	files := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "SOURCES.tsv" {
			files++
			t.Run(name, func(t *testing.T) { checkPublished(t, filepath.Join(root, name)) })
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// publishedName is what a file is called once it is installed.
func publishedName(path string) string {
	name := strings.TrimPrefix(filepath.Base(path), "example_")
	return strings.NewReplacer(".erb", "", ".j2", "", "_fleet", "", "lsf.cluster", "lsf.cluster.one").Replace(name)
}

func checkPublished(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	name := publishedName(path)
	i := slices.IndexFunc(publishedDrivers, func(d providers.Driver) bool { return name == d.ConfigFile || name == d.TemplatesFile })
	site := map[string]string{"hostProviders.json": `{"providers": []}`}
	switch {
	case i >= 0 || name == "ec2-fleet-config.json":
		driver := publishedDrivers[max(i, 0)]
		site = publishedBeside(t, path)
		site["hostProviders.json"] = fmt.Sprintf(`{"providers": [{"name": "cloud", "type": %q, "confPath": "."}]}`, driver.Type)
	case name == "hostProviders.json":
		for _, d := range publishedDrivers {
			for _, m := range regexp.MustCompile(`"confPath": "(.*)"`).FindAllSubmatch(data, -1) {
				site[filepath.Join(string(m[1]), "conf", d.TemplatesFile)] = `{"templates": []}`
			}
		}
	case name != "policy_config.json" && !strings.HasPrefix(name, "ls"):
		// A provider that no driver serves: there is only the syntax to read.
		// A file with a template engine's loops is not JSON yet, and is told so.
		if _, err := lenientjson.Parse(data); err != nil && !strings.Contains(err.Error(), "template engine") {
			t.Error(err)
		}
		return
	}
	site[name] = string(data)

	cfg, problems := config.Load(writePublished(t, site), config.Options{Drivers: publishedDrivers})
	for _, p := range problems {
		// One old file points at a provider.json, which is in no manual.
		unknown := strings.Contains(p.Message, "unknown key") && !strings.Contains(p.Message, `"path"`)
		if p.IsError() || unknown {
			t.Error(p)
		}
		t.Log(p)
	}
	for pattern, got := range map[string]int{
		`"templateId"`:       len(cfg.Templates),
		`"confPath"`:         len(cfg.Providers),
		`"Consumer"`:         len(cfg.Policies),
		`(?m)^Begin\s+Queue`: len(cfg.Queues),
	} {
		if want := len(regexp.MustCompile(pattern).FindAll(data, -1)); want > 0 && got != want {
			t.Errorf("the file has %s %d times, and %d were read", pattern, want, got)
		}
	}
	if strings.Contains(name, "_templates") {
		checkPublishedTemplates(t, data, cfg)
	}
}

// checkPublishedTemplates holds what was loaded against what encoding/json reads.
func checkPublishedTemplates(t *testing.T, data []byte, cfg *config.Config) {
	var file struct {
		Templates []struct {
			TemplateID          string
			MaxNumber, Priority json.Number
			Attributes          map[string][2]string
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for _, e := range file.Templates {
		priority, _ := e.Priority.Int64() // absent is 0
		want = append(want, fmt.Sprintf("%s %s %d %s %s %d", e.TemplateID, e.MaxNumber, priority, e.Attributes["ncpus"][1], e.Attributes["mem"][1], len(e.Attributes)))
	}
	for _, l := range cfg.Templates {
		got = append(got, fmt.Sprintf("%s %d %d %d %d %d", l.ID, l.MaxNumber, l.Priority, l.Shape.Slots, l.Shape.MemMB, len(l.Attributes)))
		if len(l.Pools) == 0 {
			t.Errorf("%s has no pool", l.ID)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("ID, maxNumber, priority, slots, memory and attributes are\n%q, want\n%q", got, want)
	}
}

// publishedBeside gives the provider's files in the folder of path.
func publishedBeside(t *testing.T, path string) map[string]string {
	files := map[string]string{}
	for _, pattern := range []string{"*prov_*.json", "ec2-*.json"} {
		paths, _ := fs.Glob(os.DirFS(filepath.Dir(path)), pattern) // the patterns are valid
		for _, name := range paths {
			data, err := os.ReadFile(filepath.Join(filepath.Dir(path), name))
			if err != nil {
				t.Fatal(err)
			}
			files[publishedName(name)] = string(data)
		}
	}
	return files
}

func writePublished(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
