package google

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/gce"
	"github.com/ebroker-project/ebroker/providers"
)

// useAsDefault makes a good key the default credentials, and returns its text.
func useAsDefault(t *testing.T) string {
	keys, err := gce.Config("https://"+host, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", keys["GCLOUD_CREDENTIAL_FILE"])
	key, err := os.ReadFile(keys["GCLOUD_CREDENTIAL_FILE"])
	if err != nil {
		t.Fatal(err)
	}
	return string(key)
}

func (w *world) writeKey(text string) {
	if err := os.WriteFile(w.settings.CredentialFile, []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
}

func TestNamedFileNeverFallsThrough(t *testing.T) {
	good := useAsDefault(t)
	const secret = "hunter2"
	for name, text := range map[string]string{
		"missing":      "",
		"empty":        "",
		"blank":        " \n",
		"no members":   "{}",
		"not JSON":     "password=" + secret,
		"unknown type": `{"type": "other", "private_key": "` + secret + `"}`,
		"broken key":   `{"type": "service_account", "client_email": "a@b", "token_uri": "https://` + host + `/token", "private_key": "` + secret + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(w *world) {
				w.writeKey(text)
				if name == "missing" {
					os.Remove(w.settings.CredentialFile)
				}
				for _, err := range []error{
					w.snapshotError(), w.launchError(w.request(zonal, 1)), w.p.Terminate(w.Context(), []providers.Instance{{ID: "1"}})[0],
				} {
					e := providers.AsError(err)
					if e == nil || e.Class != providers.Auth || !strings.Contains(e.Message, w.settings.CredentialFile) || strings.Contains(e.Message, secret) {
						w.Errorf("got %v, want an auth error that names the file and does not quote it", e)
					}
				}
				if calls := w.cloud.Calls(sim.OpAny); calls > 0 {
					w.Errorf("%d calls were made, want none", calls)
				}
				w.writeKey(good)
				w.start(zonal, 1)
			})
		})
	}
}

func TestKeyFileSavedOnWindows(t *testing.T) {
	good := useAsDefault(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	for _, text := range []string{"\uFEFF" + strings.ReplaceAll(good, "\n", "\r\n"), utf16} {
		simulate(t, "", func(w *world) {
			w.writeKey(text)
			w.snapshot(providers.Query{})
		})
	}
}

func TestSignInAndCallsUseTheTransport(t *testing.T) {
	useAsDefault(t)
	for _, named := range []bool{true, false} {
		simulate(t, "", func(w *world) {
			var carried []string
			network := w.transport
			w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
				carried = append(carried, r.URL.Path)
				return network.RoundTrip(r)
			})
			if !named {
				w.settings.CredentialFile = ""
			}
			w.open()
			w.snapshot(providers.Query{})
			if want := []string{"/token", "/compute/v1/" + project + "/aggregated/instances"}; !slices.Equal(carried, want) {
				w.Errorf("the transport carried %q, want %q", carried, want)
			}
		})
	}
}

// The metadata service is the machine's own, so it is asked directly and not through a proxy.
func TestDefaultCredentialsOnAnInstance(t *testing.T) {
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": "of-the-instance", "expires_in": 3600})
	}))
	defer metadata.Close()
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("HOME", t.TempDir())
	if token, err := newIdentity("", sim.LoopbackTransport(), time.Minute).token(t.Context()); err != nil || token != "of-the-instance" {
		t.Errorf("the token is %q with error %v, want the instance's", token, err)
	}
}

func TestAMetadataServiceWhoseReplyNeverEnds(t *testing.T) {
	metadata := httptest.NewServer(sim.Endless(false))
	defer metadata.Close()
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("HOME", t.TempDir())
	if _, err := newIdentity("", sim.LoopbackTransport(), time.Minute).token(t.Context()); err == nil || !strings.Contains(err.Message, "limit of 1 MiB") {
		t.Errorf("the error is %v, want one that names the limit", err)
	}
}

func TestTokensAreKeptAndRenewed(t *testing.T) {
	simulate(t, "", func(w *world) {
		for range 18 {
			w.snapshot(providers.Query{})
			time.Sleep(10 * time.Minute)
		}
		if got := w.cloud.Calls(sim.OpSignIn); got != 3 {
			w.Errorf("three hours took %d sign-ins, want 3", got)
		}

		w.snapshot(providers.Query{})
		w.server.RevokeTokens()
		w.wantError(w.snapshotError(), providers.Auth, "authError")
		w.snapshot(providers.Query{})
	})
}

// An administrator who finds that the key is another account's replaces the
// file. Google refuses that account's calls, but not its token.
func TestAReplacedKeyTakesEffectAtTheNextCall(t *testing.T) {
	other := useAsDefault(t)
	simulate(t, "", func(w *world) {
		w.snapshot(providers.Query{})
		w.writeKey(other + "\n")
		w.snapshot(providers.Query{})
		w.snapshot(providers.Query{})
		if got := w.cloud.Calls(sim.OpSignIn); got != 2 {
			w.Errorf("two keys took %d sign-ins, want 2", got)
		}

		if err := os.Remove(w.settings.CredentialFile); err != nil {
			w.Fatal(err)
		}
		w.snapshot(providers.Query{})
	})
}

func TestTokenServiceThatIsDownIsNoAuthError(t *testing.T) {
	for class, code := range map[providers.Class]string{
		providers.Auth: "invalid_grant", providers.Transient: "internal_failure", providers.Throttle: "rate_limit_exceeded",
	} {
		simulate(t, "", func(w *world) {
			w.cloud.Inject(sim.Fault{Op: sim.OpSignIn, Class: class})
			w.wantError(w.snapshotError(), class, code)
		})
	}
}
