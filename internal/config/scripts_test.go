package config_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/templates"
)

type fakeScripts struct {
	fakeSettings
	site    scriptproto.Site
	timeout time.Duration
	// reply is that of getAvailableTemplates.sh, which fails if it is empty.
	reply string
}

func (s *fakeScripts) Templates(context.Context) ([]byte, error) {
	if s.reply == "" {
		return nil, errors.New("no Java")
	}
	return []byte(s.reply), nil
}

// loadThirdParty loads a site whose second provider is served by scripts.
func (changes files) loadThirdParty(t *testing.T, keys, reply string, problems ...string) *config.Config {
	t.Helper()
	site := files{"hostProviders.json": providerWith(`}, {"name": "a/b", "confPath": "third", ` + keys)}
	for _, op := range scriptproto.Operations {
		site["third/scripts/"+op.Script()] = ""
	}
	maps.Copy(site, changes)
	o := site.options()
	o.Scripts = func(s scriptproto.Site, timeout time.Duration) config.ScriptSettings {
		return &fakeScripts{site: s, timeout: timeout, reply: reply}
	}
	cfg, got := config.Load(site.site(t), o)
	checkProblems(t, got, problems...)
	return cfg
}

func TestWhatAProvidersScriptsAreTold(t *testing.T) {
	cfg := files{"third/conf/x.json": "", "lsf.conf": "EBROKERD_CLUSTER=lab\nEBROKERD_STATE_DIR=/state\nLSF_LOGDIR=/\nLSF_TOP=/top"}.
		loadThirdParty(t, `"type": "fakeProv", "driver": "script", "scriptOptions": "-Xmx1g", "scriptTimeOut": 30`, templateWith(`"maxNumber": 1, `+fourSlots))
	p, third := cfg.Provider("a/b"), filepath.Join(cfg.Dir, "third")
	equal(t, []any{p.Type, p.Settings.(*fakeScripts).timeout}, []any{"fakeProv script", 30 * time.Second})
	equal(t, p.Settings.(*fakeScripts).site, scriptproto.Site{
		Name: "a/b", Cluster: "lab", ScriptDir: third + "/scripts", ConfDir: third, DataDir: "/state/scripts/a%2Fb",
		LogDir: "/", Top: "/top", EnvDir: cfg.Dir, Options: "-Xmx1g",
	})
}

func TestTemplatesOfAProvidersScripts(t *testing.T) {
	const file, script = "third/conf/os_templates.json", "third/scripts/getAvailableTemplates.sh"
	with := func(maxNumber string) string {
		return templateWith(`"Flavor": "m1", "maxNumber": ` + maxNumber + ", " + fourSlots)
	}
	for name, c := range map[string]struct {
		site     files
		reply    string
		want     []int
		problems []string
	}{
		"from the file":           {files{file: with("5")}, with("7"), []int{5}, nil},
		"with no file":            {nil, with("7"), []int{7}, nil},
		"a file of another shape": {files{file: `{"Templates": [{"Name": "a"}]}`}, with("7"), []int{7}, nil},
		"a script that fails":     {nil, "", nil, []string{script + ": warning: …until a reload finds them: no Java"}},
		"an impossible template":  {files{file: with("-1")}, "", nil, []string{file + ": warning: …has no templates", file + ":1: warning: …cannot be negative"}},
		"a script that is missing": {
			files{"third/scripts/getRequestStatus.sh": absent}, with("7"), nil, []string{"hostProviders.json:1: warning: …getRequestStatus.sh in"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var usable []int
			for _, template := range c.site.loadThirdParty(t, `"type": "osProv"`, c.reply, c.problems...).Templates {
				if template.Provider == "a/b" && template.Unusable == "" {
					equal(t, template.Shape, templates.Shape{Slots: 4})
					usable = append(usable, template.MaxNumber)
				}
			}
			equal(t, usable, c.want)
		})
	}
}

func TestThePluginReadsOneProviderAndForgivesTheRest(t *testing.T) {
	site := files{
		"hostProviders.json": providerWith(`"provHostTimeOut": 3, "driver": "script", "preProvPath": "/none"}, {"name": "broken"`),
		"lsf.conf":           "LSB_RC_QUERY_INTERVAL=soon", "policy_config.json": "[",
	}
	dir := site.site(t)
	env := scriptproto.Site{Name: "cloud", Cluster: "lab", EnvDir: dir, ConfDir: dir + "/cloud", DataDir: "/work", Options: "-Dhttps.proxyHost=p"}
	cfg, problems := config.LoadPlugin(env, site.options())
	checkProblems(t, problems, dir+"/lsf.conf:1: warning: LSB_RC_QUERY_INTERVAL")
	p := cfg.Providers[0]
	equal(t, []any{cfg.Cluster, cfg.Daemon.StateDir, len(cfg.Templates), p.Type, p.HostTimeout, p.Proxy.HTTPS},
		[]any{"lab", "/work/ebroker/cloud", 1, "fakeProv", 3 * time.Minute, "http://p:443"})
}
