package azure

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// principal is the service principal of a credentials file.
type principal struct {
	subscription, tenant, client string
	// Either secret is set, or certificate, which is the content of its file.
	secret, certificate, certificatePassword string
	// These are set in the files of sovereign clouds.
	endpoint, authority, audience string
}

// readPrincipal reads either form of the Java SDK's auth file, or what
// "az ad sp create-for-rbac" prints. Its errors quote nothing from the file.
func readPrincipal(path string) (principal, error) {
	text, err := readText(path)
	if err != nil {
		return principal{}, err
	}
	p, certificateFile, err := parsePrincipal(path, text)
	if certificateFile == "" {
		return p, err
	}
	certificate, err := lenientjson.ReadFile(under(filepath.Dir(path), certificateFile))
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		// The "path" may be the certificate itself, pasted in by mistake.
		return principal{}, fmt.Errorf("the certificate file that %s names cannot be read: %w", path, pathErr.Err)
	}
	p.certificate = string(certificate)
	return p, nil
}

// parsePrincipal also gives the file of a certificate, if that is to be used.
func parsePrincipal(path string, text []byte) (p principal, certificateFile string, err error) {
	var keys map[string]string
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return principal{}, "", fmt.Errorf("%s is empty", path)
	case jsonStart.Match(text):
		keys, err = jsonKeys(text)
		if err != nil {
			return principal{}, "", fmt.Errorf("%s: %w", path, err)
		}
	default:
		keys = propertyKeys(string(text))
	}

	p = principal{
		subscription:        cmp.Or(keys["subscription"], keys["subscriptionid"]),
		tenant:              cmp.Or(keys["tenant"], keys["tenantid"]),
		client:              cmp.Or(keys["client"], keys["clientid"], keys["appid"]),
		secret:              cmp.Or(keys["key"], keys["clientsecret"], keys["password"]),
		certificatePassword: cmp.Or(keys["certificatepassword"], keys["clientcertificatepassword"]),
		endpoint:            cmp.Or(keys["baseurl"], keys["resourcemanagerendpointurl"]),
		authority:           cmp.Or(keys["authurl"], keys["activedirectoryendpointurl"]),
		audience:            cmp.Or(keys["managementuri"], keys["managementendpointurl"]),
	}
	certificateFile = cmp.Or(keys["certificate"], keys["clientcertificate"])
	switch {
	case p.tenant == "":
		return principal{}, "", fmt.Errorf("%s has no tenant or tenantId", path)
	case p.client == "":
		return principal{}, "", fmt.Errorf("%s has no client or clientId", path)
	case p.subscription != "" && !guidPattern.MatchString(p.subscription):
		return principal{}, "", fmt.Errorf("the subscription in %s is not a GUID", path)
	case p.endpoint != "" && !isHTTPS(p.endpoint), p.authority != "" && !isHTTPS(p.authority):
		return principal{}, "", fmt.Errorf("an endpoint in %s is not an https URL", path)
	case p.secret != "":
		return p, "", nil
	case certificateFile == "":
		return principal{}, "", fmt.Errorf("%s has no key, clientSecret or certificate", path)
	}
	return p, certificateFile, nil
}

func jsonKeys(text []byte) (map[string]string, error) {
	object, err := lenientjson.Parse(text)
	if err != nil {
		return nil, err
	}
	keys := map[string]string{}
	for _, m := range object.Members {
		if m.Value.Kind == lenientjson.String {
			keys[strings.ToLower(m.Key)] = strings.TrimSpace(m.Value.Text)
		}
	}
	return keys, nil
}

// jsonStart finds an object's brace, after any lines of comment.
var jsonStart = regexp.MustCompile(`(?m)^\s*\{`)

var (
	propertyPattern = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*[=:](.*)$`)
	quotedPattern   = regexp.MustCompile(`^"(.*)"$|^'(.*)'$`)
	escapePattern   = regexp.MustCompile(`\\(.)`)
)

// propertyKeys reads Java properties, which are written as in "a=https\://b".
// Unlike Java it drops quotes around a value, which Azure puts in none.
func propertyKeys(text string) map[string]string {
	keys := map[string]string{}
	for _, m := range propertyPattern.FindAllStringSubmatch(strings.ReplaceAll(text, "\r", "\n"), -1) {
		unquoted := quotedPattern.ReplaceAllString(strings.TrimSpace(m[2]), "$1$2")
		keys[strings.ToLower(m[1])] = escapePattern.ReplaceAllString(unquoted, "$1")
	}
	return keys
}

// readText reads a small file as UTF-8, whatever its byte order mark says:
// PowerShell saves a command's output as UTF-16.
func readText(path string) ([]byte, error) {
	data, err := lenientjson.ReadFile(path)
	return textfile.Decode(data), err
}
