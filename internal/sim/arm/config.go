package arm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The one service principal, and the one subscription that it is shown.
const (
	Subscription = "00000000-0000-4000-8000-00000000005b"
	Tenant       = "00000000-0000-4000-8000-00000000007e"
	Client       = "00000000-0000-4000-8000-0000000000c1"
	Secret       = "simulated-client-secret"
)

// Config writes a credentials file into dir, and returns the keys of
// azureprov_config.json that point a provider at baseURL. They replace every
// key by which a site chooses its endpoints or its identity.
func Config(baseURL, dir string) (map[string]string, error) {
	if !strings.HasPrefix(baseURL, "https://") {
		return nil, fmt.Errorf("the Azure SDK signs in over https only, and the simulator's URL is %s", baseURL)
	}
	file := filepath.Join(dir, "azure-credentials")
	text := fmt.Sprintf("subscription=%s\ntenant=%s\nclient=%s\nkey=%s\n", Subscription, Tenant, Client, Secret)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return map[string]string{
		"AZURE_ENDPOINT_URL":               baseURL,
		"AZURE_AUTHORITY_HOST":             baseURL,
		"AZURE_SUBSCRIPTION_ID":            Subscription,
		"AZURE_CREDENTIAL_FILE":            file,
		"AZURE_MANAGED_IDENTITY":           "N",
		"AZURE_MANAGED_IDENTITY_CLIENT_ID": "",
	}, nil
}
