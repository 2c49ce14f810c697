package google

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
	"github.com/ebroker-project/ebroker/providers"
)

const (
	computeScope = "https://www.googleapis.com/auth/compute"
	// renewEarly is how long before its end a token is replaced.
	renewEarly = 2 * time.Minute
)

// identity signs in. The credentials are read afresh for each token, so a key
// that is mended or rotated takes effect without a restart.
type identity struct {
	file    string // empty for default credentials
	client  *http.Client
	timeout time.Duration

	signingIn chan struct{} // held for the length of a sign-in
	current   atomic.Pointer[auth.Token]
}

func newIdentity(file string, transport http.RoundTripper, timeout time.Duration) *identity {
	return &identity{
		file:      file,
		client:    &http.Client{Transport: transport},
		timeout:   timeout,
		signingIn: make(chan struct{}, 1),
	}
}

func (id *identity) token(ctx context.Context) (string, *providers.Error) {
	select {
	case id.signingIn <- struct{}{}:
		defer func() { <-id.signingIn }()
	case <-ctx.Done():
		return "", providers.AsError(ctx.Err())
	}
	if t := id.current.Load(); t != nil && (t.Expiry.IsZero() || time.Until(t.Expiry) > renewEarly) {
		return t.Value, nil
	}
	creds, err := id.load()
	if err != nil {
		return "", &providers.Error{Class: providers.Auth, Code: "NoCredentials", Message: err.Error(), Err: err}
	}
	ctx, cancel := within(ctx, id.timeout)
	defer cancel()
	t, err := creds.Token(ctx)
	if err != nil {
		return "", id.signInError(err)
	}
	id.current.Store(t)
	return t.Value, nil
}

// forget drops a token that Google has refused.
func (id *identity) forget(token string) {
	if t := id.current.Load(); t != nil && t.Value == token {
		id.current.CompareAndSwap(t, nil)
	}
}

// load never lets a named file reach the SDK's search for default credentials,
// which takes an empty file for none and goes on to another identity.
func (id *identity) load() (*auth.Credentials, error) {
	options := &credentials.DetectOptions{Scopes: []string{computeScope}, Client: id.client, Logger: discard}
	if id.file == "" {
		creds, err := credentials.DetectDefault(options)
		if err != nil {
			return nil, fmt.Errorf("GCLOUD_CREDENTIAL_FILE is not set, and default credentials failed: %w", err)
		}
		return creds, nil
	}

	text, err := lenientjson.ReadFile(id.file)
	if err != nil {
		return nil, fmt.Errorf("reading GCLOUD_CREDENTIAL_FILE: %w", err)
	}
	text = textfile.Decode(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("the credentials file %s is empty; put a service account's JSON key in it", id.file)
	}
	var head struct {
		Type credentials.CredType `json:"type"`
	}
	// The parser's own message is left out, because it quotes the file.
	if json.Unmarshal(text, &head) != nil || head.Type == "" {
		return nil, fmt.Errorf(`the credentials file %s is not JSON with a "type"; put a service account's JSON key in it`, id.file)
	}
	creds, err := credentials.NewCredentialsFromJSON(head.Type, text, options)
	if err != nil {
		return nil, fmt.Errorf("the credentials file %s: %w", id.file, err)
	}
	return creds, nil
}

func (id *identity) String() string { return cmp.Or(id.file, "default credentials") }

// signInError tells a refusal from a token service that could not answer.
func (id *identity) signInError(err error) *providers.Error {
	e := &providers.Error{Class: providers.Auth, Code: "SignInFailed", Err: err}
	cause := err.Error()
	if reply, ok := errors.AsType[*auth.Error](err); ok && reply.Response != nil {
		var body struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		_ = json.Unmarshal(reply.Body, &body) // A proxy may answer in any form.
		e.Code = cmp.Or(body.Code, e.Code)
		cause = strings.TrimSpace(reply.Response.Status + " " + body.Description)
		if class := classOfStatus(reply.Response.StatusCode); class == providers.Transient || class == providers.Throttle {
			e.Class = class
		}
	} else if _, unreached := errors.AsType[*url.Error](err); unreached || errors.Is(err, context.DeadlineExceeded) {
		e.Class = providers.Transient
	}
	e.Message = fmt.Sprintf("signing in with %s: %s", id, cause)
	return e
}
