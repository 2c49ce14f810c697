package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

const (
	proxyUser, proxyPassword = "broker", "open-sesame"
	// proxySource is the address from which the proxy, and nothing else, calls.
	proxySource = "127.0.0.2"
)

// proxyForms are the two ways to give a provider a proxy.
var proxyForms = map[string]func(p *trial.Provider, port, password string){
	"HTTPS_PROXY": func(p *trial.Provider, port, password string) {
		p.Config["HTTPS_PROXY"] = fmt.Sprintf("http://%s:%s@127.0.0.1:%s", proxyUser, password, port)
	},
	"scriptOptions": func(p *trial.Provider, port, password string) {
		p.Entry["scriptOptions"] = fmt.Sprintf("-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%s -Dhttps.proxyUser=%s -Dhttps.proxyPassword=%s",
			port, proxyUser, password)
	},
}

func TestTinyproxyCarriesAWholeLifeOnEveryCloud(t *testing.T) {
	t.Parallel()
	for name, form := range proxyForms {
		t.Run(name, func(t *testing.T) {
			p := newPremises(t)
			proxy, port := p.startTinyproxy()
			var tunnels []string
			for _, kind := range trial.Kinds {
				cloud, calls, signIn := p.addCloudBehindProxy(kind)
				form(cloud, port, proxyPassword)
				tunnels = append(tunnels, "CONNECT "+calls, "CONNECT "+signIn)
			}
			daemon := p.startDaemon()
			p.borrow(3, `[{"id": "1", "select": "aws"}, {"id": "2", "select": "google"}, {"id": "3", "select": "azure"}]`)
			p.finish()
			p.awaitReturn(3)

			for _, cloud := range p.Providers {
				if made, left, signIns := cloud.Created(), len(cloud.Live()), cloud.Calls(sim.OpSignIn); made != 1 || left != 0 || signIns == 0 {
					t.Errorf("%s: %d instances were made and %d are left, after %d sign-ins", cloud.Name, made, left, signIns)
				}
			}
			proxy.terminate()
			p.mentions("tinyproxy's log", proxy.printed(), tunnels...)
			p.keepsSecret(daemon, proxyPassword)
		})
	}
}

func TestAProxyThatRefusesIsReportedAndNeverGoneRound(t *testing.T) {
	t.Parallel()
	const wrong = "open-barley"
	p := newPremises(t)
	_, port := p.startTinyproxy()
	for _, kind := range trial.Kinds {
		cloud, _, _ := p.addCloudBehindProxy(kind)
		proxyForms["HTTPS_PROXY"](cloud, port, wrong)
	}
	daemon := p.startDaemon()
	for _, cloud := range p.Providers {
		p.await(cloud.Name+"'s error names the proxy", func() bool {
			return strings.Contains(p.run(0, "ebadmin", "rc", "error", "-p", cloud.Name), "the proxy at 127.0.0.1:"+port)
		})
	}
	p.keepsSecret(daemon, wrong)
}

// startTinyproxy runs a proxy that wants a password.
func (p *premises) startTinyproxy() (proxy *process, port string) {
	program := testenv.Peer(p, "tinyproxy")
	port = strconv.Itoa(testenv.FreePort(p))
	conf := p.WriteFile("tinyproxy.conf", fmt.Sprintf("Listen 127.0.0.1\nPort %s\nBind %s\nBasicAuth %s %s\nLogLevel Connect\nTimeout 60\n",
		port, proxySource, proxyUser, proxyPassword))
	proxy = p.background(exec.Command(program, "-d", "-c", conf))
	testenv.WaitPort(p, "127.0.0.1:"+port)
	return proxy, port
}

// addCloudBehindProxy adds a cloud that only the proxy may call. It has one
// "host:port" for calls and another for signing in, and a private authority.
func (p *premises) addCloudBehindProxy(kind *trial.Kind) (cloud *trial.Provider, calls, signIn string) {
	guarded := func(front http.Handler) string {
		return p.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.RemoteAddr, proxySource+":") {
				p.Errorf("%s %s went round the proxy to %s", r.Method, r.URL.Path, kind.Name)
			}
			front.ServeHTTP(w, r)
		}))
	}
	cloud = p.Add(kind.Name, kind, func(front http.Handler) string {
		calls, signIn = guarded(front), guarded(front)
		return calls
	}, &trial.Template{ID: "small"})
	cloud.Config["CA_FILE"] = p.Dir + "/ca.pem"
	delete(p.Settings, "CA_FILE")

	switch kind {
	case trial.AWS:
		delete(cloud.Config, "AWS_CREDENTIAL_FILE")
		p.env = append(p.env, "AWS_ENDPOINT_URL_STS="+signIn, "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/broker",
			"AWS_WEB_IDENTITY_TOKEN_FILE="+p.WriteFile("web-identity", "a token"))
	case trial.Google:
		key, err := os.ReadFile(cloud.CredentialFile())
		p.must(err)
		p.must(os.WriteFile(cloud.CredentialFile(), []byte(strings.ReplaceAll(string(key), calls, signIn)), 0o600))
	case trial.Azure:
		cloud.Config["AZURE_AUTHORITY_HOST"] = signIn
	}
	return cloud, strings.TrimPrefix(calls, "https://"), strings.TrimPrefix(signIn, "https://")
}

// keepsSecret looks for a secret in all that a daemon tells and keeps.
func (p *premises) keepsSecret(daemon *process, secret string) {
	p.Helper()
	stored, err := os.ReadFile(p.Dir + "/state/state.db")
	p.must(err)
	for place, text := range map[string]string{
		"rc view": p.run(0, "ebadmin", "rc", "view", "--json"), "rc error": p.run(0, "ebadmin", "rc", "error", "--json"),
		"check": p.run(0, "ebrokerd", "check", "--json"), "the log": daemon.printed(), "the store": string(stored),
	} {
		if strings.Contains(text, secret) {
			p.Errorf("%q is in %s", secret, place)
		}
	}
}
