package config_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

func TestWhereAProvidersFilesAreFound(t *testing.T) {
	const script = "#!/bin/sh\n%EXPORT_USER_DATA%\n"
	for _, c := range []struct{ paths, confDir, scriptDir string }{
		{`"confPath": "resource_connector/a", "scriptPath": "resource_connector/a"`, "conf/resource_connector/a/conf", "10.1/resource_connector/a/scripts"},
		{`"confPath": "a", "scriptPath": "a"`, "conf/resource_connector/a/conf", "10.1/resource_connector/a/scripts"},
		{`"confPath": "a/conf/", "scriptPath": "b/scripts"`, "conf/a/conf", "conf/b/scripts"},
		{`"confPath": "a"`, "conf/a", "conf/a/scripts"},
		{`"confPath": "."`, "conf/conf", "conf/conf"},
		{`"scriptPath": "gone"`, "conf/named/conf", "conf/named/conf"},
	} {
		site := files{
			"conf/hostProviders.json":                    "that of resource_connector wins",
			"conf/resource_connector/hostProviders.json": `{"providers": [{"name": "named", "type": "FAKEprov", ` + c.paths + `}]}`,
			c.confDir + "/config.json":                   `{"REGION": "found"}`,
			c.confDir + "/templates.json":                templateWith(`"maxNumber": 1, ` + fourSlots),
			c.scriptDir + "/user_data.sh":                "\ufeff" + strings.ReplaceAll(script, "\n", "\r\n"),
		}
		top := site.site(t)
		cfg, problems := config.Load(filepath.Join(top, "conf"), site.options())
		checkProblems(t, problems)
		p := cfg.Provider("named")
		settings := p.Settings.(*fakeSettings)
		equal(t, []string{p.Type, settings.Region, settings.Site.ConfDir, cfg.Templates[0].BootScript}, []string{"fakeProv", "found", filepath.Join(top, c.confDir), script})
	}
}

func TestProvidersUnderLSFTop(t *testing.T) {
	top := files{"conf/far/conf/config.json": "{}", "conf/far/conf/templates.json": templateWith(`"maxNumber": 9, ` + fourSlots)}.site(t)
	cfg := files{
		"lsf.conf":           "LSF_TOP=" + top,
		"hostProviders.json": fmt.Sprintf(`{"providers": [{"name": "far", "type": "fakeProv"}, {"name": "absolute", "type": "fakeProv", "confPath": %q}]}`, top+"/cloud"),
	}.load(t)
	equal(t, []int{cfg.Templates[0].MaxNumber, cfg.Templates[1].MaxNumber}, []int{2, 9})
}

func TestHostTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{`5`: 5 * time.Minute, `"0"`: 0, `"20s"`: 20 * time.Second, `null`: 10 * time.Minute} {
		equal(t, files{"hostProviders.json": providerWith(`"provHostTimeOut": ` + text)}.load(t).Providers[0].HostTimeout, want)
	}
}

func TestProblemsOfProviders(t *testing.T) {
	const bad, odd = "hostProviders.json:1: error: ", "hostProviders.json:1: warning: "
	checkEach(t, inFile("hostProviders.json"), map[string]string{
		`{}`:                                    bad + "the file has no list of providers",
		`{"providers": []}`:                     odd + "the list of providers is empty",
		`{"providers": [{"type": "fakeProv"}]}`: bad + "name is missing",
		`{"providers": [{"name": "a\nb"}]}`:     bad + "…control character",
		`{"providers": [{"name": "a"}]}`:        bad + `provider "a": type is missing`,
		`{"providers": [{"name": "a", "type": "fakeProv"}]}`: bad + `provider "a": there is no templates.json in …/a/conf`,
		`{"providers": [{"name": "a", "type": "fakePro"}]}`:  odd + `…did you mean "fakeProv"?`,
		providerWith(`"driver": "script"`):                   odd + "…there is no requestMachines.sh in",
		providerWith(`"driver": "other"`):                    bad + `provider "cloud": driver is "other"`,
		providerWith(`"provHostTimeOut": -1`):                bad + "…is negative",
		providerWith(`"provHostTimeOut": [1]`):               bad + "…want a single value",
		providerWith(`"provHostTimeuot": 1`):                 odd + `…did you mean "provHostTimeOut"?`,
		providerWith(`"preProvPath": "/x"`):                  odd + "…preProvPath cannot be run",
		providerWith("},\n{\"name\": \"cloud\""):             "hostProviders.json:2: warning: …the one on line 1 has the same name",
	})
	files{configFile: absent}.load(t, configFile+": warning: the file is missing")
	files{configFile: `{"REGOIN": 1}`}.load(t, configFile+`:1: warning: unknown key "REGOIN"; did you mean "REGION"?`)
	files{"cloud/scripts/user_data.sh": "true"}.load(t, "cloud/scripts/user_data.sh: warning: the script has no %EXPORT_USER_DATA%")
	files{"cloud/scripts/user_data.sh": "\x1f\x8b\x00"}.load(t, "cloud/scripts/user_data.sh: error: the file is not text")
}

func TestAProviderThatCannotWorkLeavesTheOthers(t *testing.T) {
	cfg := files{
		"hostProviders.json":  providerWith(`}, {"name": "lost", "type": "fakeProv"}, {"name": "other", "type": "openstackProv"`),
		"lost/config.json":    `{"REGION": "nowhere"}`,
		"lost/templates.json": templateWith(`"maxNumber": 1, ` + fourSlots),
	}.load(t, "lost/config.json:1: warning: no such region", `hostProviders.json:1: warning: provider "other": this provider is not used`)
	equal(t, []string{cfg.Templates[0].Unusable, cfg.Templates[1].Unusable}, []string{"", "no such region"})
	equal(t, cfg.Provider("other"), &config.Provider{Name: "other", Type: "openstackProv", HostTimeout: 10 * time.Minute})
}

func javaOptions(options string) files {
	return files{"hostProviders.json": providerWith(fmt.Sprintf(`"scriptOptions": %q`, options))}
}

func TestProxy(t *testing.T) {
	for name, c := range map[string]struct {
		site files
		want config.Proxy
	}{
		"environment": {
			files{"$https_proxy": "p:3128", "$HTTP_PROXY": "socks5://q/", "$http_proxy": "no", "$no_proxy": "a, .b"},
			config.Proxy{HTTPS: "http://p:3128", HTTP: "socks5://q", NoProxy: "a,.b"},
		},
		"the nearest wins, key by key": {
			files{
				"ebrokerd.conf":      "HTTPS_PROXY=far\nHTTP_PROXY=far\nNO_PROXY=far",
				"hostProviders.json": providerWith(`"HTTPS_PROXY": "near", "HTTP_PROXY": "near"`),
				configFile:           `{"https_proxy": "https://u:%C3%A9AB%2F@nearest"}`,
			},
			config.Proxy{HTTPS: "https://u:%C3%A9AB%2F@nearest", HTTP: "http://near", NoProxy: "far", Own: true},
		},
		"none": {files{"$HTTPS_PROXY": "p", configFile: `{"HTTPS_PROXY": "None"}`}, config.Proxy{Own: true}},
		"Java": {
			javaOptions(`-Dhttps.proxyHost=p -Dhttps.proxyPort=3128 -Dhttps.proxyUser=u -Dhttps.proxyPassword='a b@#/' -Dhttp.nonProxyHosts="*.a|b"`),
			config.Proxy{HTTPS: "http://u:a%20b%40%23%2F@p:3128", NoProxy: ".a,b", Own: true},
		},
		"Java, HTTP alone":  {javaOptions("-Dhttp.proxyHost=::1"), config.Proxy{HTTPS: "http://[::1]:80", HTTP: "http://[::1]:80", Own: true}},
		"Java, as IBM does": {files{"hostProviders.json": providerWith(`"scriptOpption": "-Dhttps.proxyHost=p"`)}, config.Proxy{HTTPS: "http://p:443", Own: true}},
	} {
		t.Run(name, func(t *testing.T) { equal(t, c.site.load(t).Providers[0].Proxy, c.want) })
	}
	equal(t, fmt.Sprintf("%v %v", config.Proxy{HTTPS: "http://u:" + secret + "@p:1"}, config.Proxy{}), "http://p:1 none")
}

func TestProblemsOfProxiesTellNoSecret(t *testing.T) {
	const bad = "environment: error: HTTPS_PROXY does not give a proxy"
	checkEach(t, inFile("$HTTPS_PROXY"), map[string]string{
		"http://u:" + secret + "%zz@p": bad, "http://u:1/" + secret + "@p": bad, "http://u:1#" + secret + "@p": bad,
		"ftp://u:" + secret + "@p": bad, "u:" + secret + "@p:99999": bad, "http://": bad,
	})
	const at = "hostProviders.json:1: "
	checkEach(t, javaOptions, map[string]string{
		"-Dhttps.proxyHost=p -Dhttps.proxyPassword=a " + secret: at + "warning: …option 3 has no effect",
		"-Dhttps.proxyPassword=" + secret:                       at + "warning: …names no proxy",
		"-Dhttps.proxyHost=p -Dhttps.proxyPort=" + secret:       at + "error: …scriptOptions does not give a proxy",
	})
}

func TestCAFile(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	site := files{configFile: `{"CA_FILE": "ca.pem"}`}
	site.load(t, configFile+":1: warning: CA_FILE cannot be read")
	site["cloud/conf/ca.pem"] = "text"
	site.load(t, configFile+":1: warning: …holds no PEM certificate")
	site["cloud/conf/ca.pem"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	cfg := site.load(t)
	equal(t, cfg.Providers[0].Proxy.CAFile, cfg.Dir+"/cloud/conf/ca.pem")
}
