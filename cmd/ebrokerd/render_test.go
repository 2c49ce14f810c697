package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// chefTags turns the tags of a published Chef template into render's placeholders.
func chefTags(text string) string {
	for _, swap := range [][2]string{
		{`(?s)<% @master_list.each do \|master\| %>\s*<%= master %>(.*?)\s*<% end %>`, "XXX_lsfmc_XXX$1"},
		{`<%=[^%]*clustername[^%]*%>|_CFN_LSF_CLUSTER_NAME_`, "XXX_clustername_XXX"},
		{`<%=[^%]*(_interval|_time|_delay)[^%]*%>`, "5"},
		{`<%[^%]*%>`, "/opt/lsf"},
	} {
		text = regexp.MustCompile(swap[0]).ReplaceAllString(text, swap[1])
	}
	return text
}

func TestRenderOnPublishedFiles(t *testing.T) {
	const chef, workshop = "Azure+cyclecloud-lsf/chef/", "aws-samples+aws-eda-workshops/main/"
	published := testenv.Shared(t, "data/config")
	read := func(path ...string) string {
		data, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, shared := range []string{chef + "lsf.shared.erb", workshop + "lsf.shared"} {
		from, out := t.TempDir(), t.TempDir()
		files := map[string][2]string{
			"default.lsf.conf":                     {chef + "lsf.conf.erb", "lsf.conf"},
			"default.lsf.cluster":                  {chef + "lsf.cluster.erb", "lsf.cluster.lab"},
			"default.lsf.shared":                   {shared, "lsf.shared"},
			"lsbatch/default/configdir/lsb.queues": {workshop + "lsb.queues", "lsbatch/lab/configdir/lsb.queues"},
		}
		// The sample site's files are copied, so that the output is a whole site.
		root := testenv.Root(t)
		err := os.CopyFS(filepath.Join(from, "conf"), os.DirFS(filepath.Join(root, "conf")))
		if err == nil {
			err = os.Symlink(filepath.Join(root, "hostProviders.json"), filepath.Join(from, "hostProviders.json"))
		}
		for name, file := range files {
			if err == nil {
				_ = os.MkdirAll(filepath.Dir(filepath.Join(from, name)), 0o755) // writing reports a failure
				err = os.WriteFile(filepath.Join(from, name), []byte(chefTags(read(published, file[0]))), 0o644)
			}
		}
		runs := filepath.Join(t.TempDir(), "runs")
		for i := 0; i < 2 && err == nil; i++ {
			err = cmdline.Run(newRoot(), []string{
				"render", "--templates", from, "--out", out, "--conf", root, "--cluster", "lab", "--managers", "m1,m2", "--then", "echo ran >>" + runs,
			})
		}
		if err != nil {
			t.Fatal(err)
		}

		if got := read(runs); got != "ran\n" {
			t.Errorf("two renders ran the command so: %q", got)
		}
		if text := read(out, "lsf.cluster.lab"); !regexp.MustCompile(`\nm1 +! +! +1 +\(mg\)\nm2 +!`).MatchString(text) {
			t.Errorf("the managers are not in:\n%s", text)
		}
		for name, file := range files {
			rest := read(out, file[1])
			for line := range strings.Lines(read(from, name)) {
				var found bool
				if strings.Contains(line, "XXX_") {
					continue
				}
				_, rest, found = strings.Cut(rest, line)
				if !found {
					t.Fatalf("%s has lost or moved %q", file[1], line)
				}
			}
		}
		cfg, problems := (&site.Site{Dir: out}).Load()
		for _, p := range problems {
			if strings.Contains(p.String(), "lsf.shared") {
				t.Errorf("check says: %s", p)
			}
		}
		if cfg.Cluster != "lab" || len(cfg.Templates) == 0 {
			t.Errorf("the output has the cluster %q and %d templates: %v", cfg.Cluster, len(cfg.Templates), problems)
		}
	}
}

func TestRenderRefusesATypoAndTakesItsMend(t *testing.T) {
	const (
		hosts  = "aws/awsprov_templates.json"
		queues = "lsbatch/default/configdir/lsb.queues"
	)
	good := map[string]string{
		"default.lsf.conf":        "LSB_RC_QUERY_INTERVAL=30\n",
		"default.lsf.shared":      "# none\n",
		"default.lsf.cluster":     "# none\n",
		queues:                    "Begin Queue\nQUEUE_NAME=normal\nRC_HOSTS=all\nEnd Queue\n",
		"hostProviders.json":      `{"providers": [{"name": "aws", "type": "awsProv", "confPath": "aws"}]}`,
		"aws/awsprov_config.json": `{"AWS_REGION": "us-east-1"}`,
		hosts: `{"templates": [{"templateId": "a", "maxNumber": 1, "imageId": "ami-12345678", "vmType": "m6i.large", "subnetId": "subnet-12345678",
			"attributes": {"ncpus": ["Numeric", "2"], "mem": ["Numeric", "4000"], "awshost": ["Boolean", "1"]}}]}`,
	}
	for name, typo := range map[string]string{"default.lsf.conf": "LSB_RC_QUERY_INTERVAL=3O\n", queues: "Begin Queue\n", hosts: "{"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			from, out, ran := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "ran")
			write := func(name, text string) {
				path := filepath.Join(from, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
					t.Fatal(err)
				}
			}
			render := func(conf string, more ...string) error {
				return cmdline.Run(newRoot(), append([]string{"render", "--templates", from, "--out", out, "--conf", conf, "--cluster", "lab"}, more...))
			}
			mustRender := func(conf string, more ...string) {
				t.Helper()
				if err := render(conf, more...); err != nil {
					t.Fatal(err)
				}
			}
			checkSite := func() {
				t.Helper()
				_, problems := (&site.Site{Dir: out}).Load()
				shared, _ := os.ReadFile(filepath.Join(out, "lsf.shared"))
				if problems.HasErrors() || !strings.Contains(string(shared), "awshost") {
					t.Errorf("the site has %v, and lsf.shared is:\n%s", problems, shared)
				}
			}
			for name, text := range good {
				write(name, text)
			}
			mustRender(out)
			checkSite()

			write(name, typo)
			err := render(out, "--force", "--then", "touch "+ran)
			if _, statErr := os.Stat(ran); !errors.Is(err, site.ErrInvalid) || statErr == nil {
				t.Errorf("the typo gives %v, and the command's file %v", err, statErr)
			}
			checkSite()

			mustRender("", "--force") // with no site to check, the typo is written
			write(name, good[name])
			mustRender(out)
			checkSite()
		})
	}
}
