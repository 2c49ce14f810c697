package aws

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/providers"
)

const secret = "very-secret"

func ini(id string) string {
	return "[default]\naws_access_key_id = " + id + "\naws_secret_access_key = " + secret + "\n"
}

func keysJSON(id, more string) string {
	return `{"AccessKeyId": "` + id + `", "SecretAccessKey": "` + secret + `"` + more + `}`
}

// useScript has a script print the file "printed", and returns a count of its runs.
func (w *world) useScript() (runs func() int) {
	printed, counter := filepath.Join(w.dir, "printed"), filepath.Join(w.dir, "runs")
	w.keys["AWS_CREDENTIAL_SCRIPT"] = w.write("script", fmt.Sprintf("#!/bin/sh\necho >>'%s'\necho %s >&2\ncat '%s'\n", counter, secret, printed))
	w.open()
	return func() int {
		lines, _ := os.ReadFile(counter)
		return len(lines)
	}
}

func TestCredentialsFilesAreReadAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{
		savedOnWindows(ini("A")),
		"\ufeff# ours\n[other]\naws_access_key_id=B\n[ Default ]\nAWS_ACCESS_KEY_ID=\"A\" ; note\naws_secret_access_key=" + secret + "\n[last]\naws_access_key_id=C",
		strings.TrimPrefix(ini("A"), "[default]\n"),
	} {
		keys, err := file(newSite(t).write("credentials", text)).Retrieve(t.Context())
		if err != nil || keys.AccessKeyID != "A" || keys.SecretAccessKey != secret {
			t.Errorf("%q gave key %q and error %v", text, keys.AccessKeyID, err)
		}
	}
}

func TestANamedSourceNeverFallsThrough(t *testing.T) {
	// These keys would work.
	t.Setenv("AWS_ACCESS_KEY_ID", simec2.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", simec2.SecretAccessKey)
	useFile := func(text string) func(*world) {
		return func(w *world) { w.keys["AWS_CREDENTIAL_FILE"] = w.write("keys", text) }
	}
	prints := func(text string) func(*world) {
		return func(w *world) { w.write("printed", text); w.useScript() }
	}
	for name, arrange := range map[string]func(*world){
		"missing file":      func(w *world) { w.keys["AWS_CREDENTIAL_FILE"] = "absent" },
		"file named blank":  func(w *world) { w.keys["AWS_CREDENTIAL_FILE"] = "" },
		"folder":            func(w *world) { w.keys["AWS_CREDENTIAL_FILE"] = w.dir },
		"empty file":        useFile(""),
		"another profile":   useFile(strings.Replace(ini(simec2.AccessKeyID), "default", "other", 1)),
		"missing script":    func(w *world) { w.keys["AWS_CREDENTIAL_SCRIPT"] = "absent" },
		"script that fails": func(w *world) { w.useScript() },
		"silent script":     prints(""),
		"broken JSON":       prints(keysJSON(simec2.AccessKeyID, ",")),
		"expired keys":      prints(keysJSON(simec2.AccessKeyID, `, "Expiration": "1999-01-01T00:00:00Z"`)),
		"unreadable expiry": prints(keysJSON(simec2.AccessKeyID, `, "Expiration": "soon"`)),
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				arrange(w)
				w.open()
				if e := w.snapshotError(providers.Auth); !strings.Contains(e.Message, "AWS_CREDENTIAL_") || strings.Contains(e.Error(), secret) {
					w.Errorf("the error is %q, want the key's name and no secret", e.Message)
				}
				wantEqual(w, "the calls made", w.cloud.Calls(sim.OpAny), 0)
			})
		})
	}
}

func TestCredentialsPastTheirLimitAreRefused(t *testing.T) {
	s := newSite(t)
	huge := s.write("keys", ini("A"))
	if err := os.Truncate(huge, 16<<20+1); err != nil {
		t.Fatal(err)
	}
	for want, source := range map[string]sdk.CredentialsProvider{
		"the file is over the limit of 16 MiB": file(huge),
		"printed more than the limit of 1 MiB": script{path: s.write("script", "#!/bin/sh\necho "+secret+" >&2\nexec yes "+secret+"\n")},
	} {
		_, err := source.Retrieve(t.Context())
		if e := wantClass(t, err, providers.Auth); !strings.Contains(e.Message, want) || strings.Contains(e.Message, secret) {
			t.Errorf("the error is %q, want %q and no secret", e.Message, want)
		}
	}
}

func TestNewKeysInTheFileTakeEffectAtOnce(t *testing.T) {
	play(t, func(w *world) {
		w.snapshot(providers.Query{})
		w.server.SetKeys("second")
		w.snapshotError(providers.Auth)
		w.write(filepath.Base(w.keys["AWS_CREDENTIAL_FILE"]), ini("second"))
		w.snapshot(providers.Query{})
	})
}

func TestAScriptIsRunAgainWhenItsKeysAge(t *testing.T) {
	// Virtual time starts at midnight on 1 January 2000.
	expiring := func(at string) string { return keysJSON("A", `, "SessionToken": "t", "Expiration": `+at) }
	for printed, life := range map[string]time.Duration{
		ini("A"):                                1770 * time.Second,
		keysJSON("A", ""):                       1770 * time.Second,
		expiring(`"2000-01-01T00:20:00Z"`):      15 * time.Minute,
		expiring(`"2000-01-01 00:20:00"`):       15 * time.Minute,
		expiring(`"2000-01-01 01:20:00+01:00"`): 15 * time.Minute,
		expiring(`946686000`):                   15 * time.Minute,
		expiring(`"2000-01-01T00:04:00Z"`):      2 * time.Minute,
	} {
		play(t, func(w *world) {
			w.server.SetKeys("A")
			w.write("printed", printed)
			runs := w.useScript()
			for n, wait := range []time.Duration{0, life - time.Second, 2 * time.Second} {
				time.Sleep(wait)
				w.snapshot(providers.Query{})
				wantEqual(w, "the runs of a script that prints "+printed, runs(), max(n, 1))
			}
		})
	}
}

func TestRefusedKeysAreDroppedAndADeniedActionsAreKept(t *testing.T) {
	play(t, func(w *world) {
		w.write("printed", ini(simec2.AccessKeyID))
		runs := w.useScript()
		w.cloud.Inject(sim.Fault{Class: providers.Auth, Times: 1})
		w.snapshotError(providers.Auth)
		w.snapshot(providers.Query{})
		wantEqual(w, "the runs after a denial", runs(), 1)

		w.server.SetKeys("second")
		w.write("printed", ini("second"))
		w.snapshotError(providers.Auth)
		w.snapshot(providers.Query{})
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Every source is on loopback, so that a request which missed the transport
// would still stay on this machine.
func TestTheDefaultChainSignsInThroughTheTransport(t *testing.T) {
	const mark = "X-Through-Transport"
	for name, environment := range map[string]func(s site, url string) map[string]string{
		"web identity": func(s site, url string) map[string]string {
			return map[string]string{
				"AWS_WEB_IDENTITY_TOKEN_FILE": s.write("token", "jwt"),
				"AWS_ROLE_ARN":                "arn:aws:iam::123456789012:role/broker",
				"AWS_ENDPOINT_URL_STS":        url,
			}
		},
		"container role": func(_ site, url string) map[string]string {
			return map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": url + "/container"}
		},
		"shared file": func(s site, _ string) map[string]string {
			return map[string]string{"AWS_SHARED_CREDENTIALS_FILE": s.write("shared", ini(simec2.AccessKeyID))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.Handle("/", simec2.New(sim.NewCloud(sim.Knobs{})))
			mux.HandleFunc("/container", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, keysJSON(simec2.AccessKeyID, "")) })
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get(mark) == "" {
					t.Errorf("a request for %s missed the transport", r.URL)
				}
				mux.ServeHTTP(w, r)
			}))
			defer server.Close()

			s, loopback := newSite(t), sim.LoopbackTransport()
			for key, value := range environment(s, server.URL) {
				t.Setenv(key, value)
			}
			t.Setenv("AWS_CA_BUNDLE", s.write("ca.pem", string(sim.CAPEM())))
			c := &client{site: s, keys: map[string]string{"AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": server.URL}}
			c.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
				r = r.Clone(r.Context())
				r.Header.Set(mark, "yes")
				return loopback.RoundTrip(r)
			})
			c.open()
			if e := c.snapshot(offersOf(c.template(spot))).OffersErr; e != nil && !e.Paced {
				t.Error(e)
			}
		})
	}
}

func TestAnEmptyDefaultChainIsAnAuthError(t *testing.T) {
	play(t, func(w *world) {
		delete(w.keys, "AWS_CREDENTIAL_FILE")
		w.open()
		if e := w.snapshotError(providers.Auth); !strings.Contains(e.Message, "set AWS_CREDENTIAL_FILE") {
			w.Errorf("the error is %q, want it to say what to do", e.Message)
		}
	})
}
