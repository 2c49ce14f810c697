package azure

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	maxSerialLog = 16 << 20
	consoleTail  = 64 << 10
)

// Console implements [providers.ConsoleReader], from boot diagnostics.
func (p *provider) Console(ctx context.Context, instance providers.Instance) (string, error) {
	log, err := p.serialLog(ctx, instance)
	if err != nil {
		return "", classify(err)
	}
	// The log is a page blob, padded with zeros.
	log = strings.ReplaceAll(log, "\x00", "")
	return strings.ToValidUTF8(log[max(0, len(log)-consoleTail):], ""), nil
}

func (p *provider) serialLog(ctx context.Context, instance providers.Instance) (string, error) {
	s, err := p.connect(ctx)
	if err != nil {
		return "", err
	}
	id, err := s.locate(instance)
	if err != nil {
		return "", err
	}
	got, err := s.client.getBootDiagnostics(ctx, id.ResourceGroupName, id.Name,
		&armcompute.VirtualMachinesClientRetrieveBootDiagnosticsDataOptions{SasURIExpirationTimeInMinutes: new(int32(5))})
	if err != nil || value(got.SerialConsoleLogBlobURI) == "" {
		return "", err
	}
	log, err := p.download(ctx, *got.SerialConsoleLogBlobURI)
	if err != nil {
		// The URL is signed, and net/http quotes it.
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return "", failure(providers.Transient, "cannot fetch the serial log of %s from Azure Storage: %v", id.Name, err)
	}
	return log, nil
}

// download goes past the SDK's pipeline, which would send our token along.
func (p *provider) download(ctx context.Context, signedURL string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, signedURL, http.NoBody)
	if err != nil {
		return "", err
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status) // the body can quote the signature
	}
	log, err := io.ReadAll(io.LimitReader(resp.Body, maxSerialLog))
	return string(log), err
}
