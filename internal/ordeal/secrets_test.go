package ordeal_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/arm"
	"github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/store/bolt"
	"github.com/ebroker-project/ebroker/internal/testenv"
	"github.com/ebroker-project/ebroker/internal/testenv/trial"
	"github.com/ebroker-project/ebroker/mqtt"
	"github.com/ebroker-project/ebroker/providers"
)

const canary = "CANARY-hunter2"

func TestNoSecretReachesALogTheAPIMQTTOrTheStore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Settings["LSB_RC_TEMPLATE_REQUEST_DELAY"] = "100ms"
	broker := testenv.StartGuardedMosquitto(t)
	for key, value := range broker.Settings() {
		r.Settings[key] = value
	}
	var heard transcript
	subscriber := exec.Command(testenv.Peer(t, "mosquitto_sub"), "-h", "127.0.0.1", "-p", broker.Port, "-v", "-t", "#")
	subscriber.Stdout = &heard
	testenv.Start(t, subscriber)

	secrets := []string{canary, base64.StdEncoding.EncodeToString([]byte("u:" + canary)), ec2.SecretAccessKey, arm.Secret, arm.Signature, r.read(broker.PasswordFile)}
	var sound []*trial.Provider
	for _, kind := range trial.Kinds {
		p := r.Add(kind.Name, kind, r.serve, &trial.Template{ID: "small", Spot: true}) // its hosts never join
		p.Entry["provHostTimeOut"] = "4s"
		sound = append(sound, p)
		secrets = append(secrets, regexp.MustCompile(`[\w+/]{64}`).FindAllString(r.read(p.CredentialFile()), -1)...)
		r.addFaulty(kind)
	}
	d := r.newDaemon().start()
	r.await("the subscriber hears", func() bool { return strings.Contains(heard.String(), "online") })
	for _, p := range sound {
		r.provoke(d, p)
	}

	r.Settings["HTTPS_PROXY"] = "http://u:" + canary + "/@proxy"
	r.Write()
	reload, err := d.Reload(context.Background())
	r.must(err)
	for _, p := range r.Providers {
		r.await("an error of "+p.Name+" is published", func() bool { return strings.Contains(heard.String(), "/errors/"+p.Name+" ") })
	}
	r.await("the refusal is published", func() bool { return strings.Contains(heard.String(), "ReloadRefused") })
	view, _ := d.View(context.Background(), api.Query{})
	stored, _ := d.Errors(context.Background(), api.Query{})
	answers, err := json.Marshal([]any{reload, view, stored})
	r.must(err)
	d.end(syscall.SIGTERM)
	delete(r.Settings, "HTTPS_PROXY")
	r.Write()
	checked, _ := d.run("check", "--live") // it fails, as it should

	for place, text := range map[string]string{
		"the log": d.log.String(), "the API": string(answers), "MQTT": heard.String(), "check --live": checked, "the store": r.read(filepath.Join(d.dir, bolt.File)),
	} {
		if !strings.Contains(text, "azure-refused") {
			t.Errorf("%s was not read: %.200q", place, text)
		}
		for _, secret := range secrets {
			if at := strings.Index(text, secret); at >= 0 {
				t.Errorf("%s has a secret: %q", place, text[max(at-200, 0):at+len(secret)])
			}
		}
	}
}

func (r *rig) read(path string) string {
	r.Helper()
	text, err := os.ReadFile(path)
	r.must(err)
	return strings.TrimSpace(string(text))
}

// addFaulty adds providers that cannot work, each because of a setting that holds the canary.
func (r *rig) addFaulty(kind *trial.Kind) {
	add := func(fault string) *trial.Provider {
		return r.Add(kind.Name+"-"+fault, kind, r.serve, &trial.Template{ID: "unused", Priority: -1})
	}
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	r.Cleanup(refuser.Close)
	add("refused").Config["HTTPS_PROXY"] = strings.Replace(refuser.URL, "//", "//u:"+canary+"@", 1)
	add("unreached").Entry["scriptOptions"] = fmt.Sprintf(
		"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%d -Dhttps.proxyUser=u -Dhttps.proxyPassword=%s", testenv.FreePort(r), canary)

	r.must(os.WriteFile(add("garbled").CredentialFile(), []byte("{\"private_key\": "+canary+"\n"+canary+"\n[default\n"), 0o600))
	wrong := add("wrong").CredentialFile()
	swap := strings.NewReplacer(ec2.AccessKeyID, "unknown", ec2.SecretAccessKey, canary, arm.Secret, canary, "KEY-----\\n", "KEY-----\\n"+canary)
	r.must(os.WriteFile(wrong, []byte(swap.Replace(r.read(wrong))), 0o600))
	if kind == trial.AWS {
		script := r.WriteFile("credentials.sh", "#!/bin/sh\nset -x\necho aws_secret_access_key = "+canary+"\nexit 1\n")
		r.must(os.Chmod(script, 0o755))
		p := add("scripted")
		p.Config["AWS_CREDENTIAL_SCRIPT"], p.Config["AWS_CREDENTIAL_FILE"] = script, nil
	}
}

// provoke has a provider meet every class of error.
func (r *rig) provoke(d *daemon, p *trial.Provider) {
	met := func(class providers.Class) func() bool {
		return func() bool {
			all, _ := d.Errors(context.Background(), api.Query{Provider: p.Name})
			return slices.ContainsFunc(all.Errors, func(e mqtt.Error) bool { return e.Class == class })
		}
	}
	classes := []providers.Class{providers.Capacity, providers.OverQuota, providers.BadTemplate, providers.Auth, providers.Throttle, providers.Transient}
	for _, class := range classes {
		p.Inject(sim.Fault{Op: sim.OpLaunch, Class: class, Times: 1})
	}
	// Of the two hosts that come at last, one is taken back and one timed out.
	_, err := d.Steer(context.Background(), api.Steering{Verb: api.Request, Template: p.Name + "/small", Count: 2})
	r.must(err)
	r.await("hosts of "+p.Name+" come", func() bool { return len(p.Live()) == 2 })
	p.SetConsole(p.Live()[0].ID, "+ export DB_PASSWORD="+canary+"\ncurl https://u:"+canary+"@repo.example/\n")
	r.await("the daemon sees them", func() bool {
		all, _ := d.View(context.Background(), api.Query{Provider: p.Name})
		return len(all.Instances) == 2 && all.Instances[0].Address != "" && all.Instances[1].Address != ""
	})
	p.Preempt(p.Live()[1].ID, 0)
	for _, class := range append(classes, providers.Reclaimed, providers.Timeout) {
		r.await(p.Name+" meets an error of class "+string(class), met(class))
	}
}
