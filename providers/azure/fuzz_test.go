package azure

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	armsim "github.com/ebroker-project/ebroker/internal/sim/arm"
)

func FuzzCredentialsAreNeverQuoted(f *testing.F) {
	for _, text := range []string{
		jsonCredentials,
		"// note\n{\"clientSecret\": $secret}",
		`{"password": "$secret" "$secret", $secret: 1}`,
		"tenant='$tenant'\r\nclient: $client\rkey=$secret\nauthURL=https\\://azure.invalid/",
		"tenant=t\nclient=c\ncertificate=$secret\nsubscription=$secret\nbaseURL=$secret",
	} {
		f.Add(fill(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, certificate, err := parsePrincipal("credentials", []byte(text))
		if err != nil && strings.Contains(err.Error(), armsim.Secret) {
			t.Errorf("%q gives the error %v", text, err)
		}
		if err == nil && (p.tenant == "" || p.client == "" || (p.secret == "") == (certificate == "")) {
			t.Errorf("%q is accepted as %+v, with the certificate %q", text, p, certificate)
		}
	})
}

func FuzzASecretIsReadBack(f *testing.F) {
	f.Add("a~b.c_d-e")
	f.Add(`{"$1": \=#//}`)
	f.Add(`'größe'`)
	f.Fuzz(func(t *testing.T, secret string) {
		if secret == "" || strings.ContainsFunc(secret, func(r rune) bool { return unicode.IsSpace(r) || r == unicode.ReplacementChar }) {
			return
		}
		for _, text := range []string{
			`{"tenant": "t", "appId": "c", "password": ` + string(must(json.Marshal(secret))) + "}",
			"tenant=t\nclient=c\nkey=" + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, "=", `\=`).Replace(secret),
		} {
			if p, _, err := parsePrincipal("credentials", []byte(text)); p.secret != secret || err != nil {
				t.Errorf("%q gives the secret %q, and the error %v", text, p.secret, err)
			}
		}
	})
}

func TestFilesPastTheLimitAreRefused(t *testing.T) {
	dir := t.TempDir()
	huge, naming := filepath.Join(dir, "huge"), filepath.Join(dir, "naming")
	must(0, errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 16<<20+1)))
	must(0, os.WriteFile(naming, []byte("tenant=t\nclient=c\ncertificate=huge"), 0o600))
	for _, path := range []string{huge, naming} {
		if _, err := readPrincipal(path); err == nil || !strings.HasSuffix(err.Error(), "the file is over the limit of 16 MiB") {
			t.Errorf("%s gives the error %v", path, err)
		}
	}
}
