package arm

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// IdentityPath is where a managed identity gets its token, in the protocol
// that the SDK speaks when IDENTITY_ENDPOINT and IDENTITY_HEADER are set.
const IdentityPath = "/msi/token"

const (
	tokenLife   = time.Hour
	tokenFormat = "simulated-token-%d-%d-%s" // epoch, expiry, tenant
)

// SetSecret changes the client secret. Tokens already given stay good.
func (s *Server) SetSecret(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secret = secret
}

// RevokeTokens refuses every token given so far.
func (s *Server) RevokeTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.epoch++
}

func (s *Server) discover(w http.ResponseWriter, r *http.Request) {
	base := origin(r) + "/" + r.PathValue("tenant")
	ok(struct {
		Issuer    string `json:"issuer"`
		Authorize string `json:"authorization_endpoint"`
		Token     string `json:"token_endpoint"`
	}{base + "/v2.0", base + "/oauth2/v2.0/authorize", base + "/oauth2/v2.0/token"}).write(w)
}

// signInPrincipal takes any assertion in place of the secret: it knows no
// certificate to check one against.
func (s *Server) signInPrincipal(w http.ResponseWriter, r *http.Request) {
	s.signIn(w, r, func() *reply {
		switch {
		case r.PathValue("tenant") != s.tenant:
			return denial(http.StatusBadRequest, "AADSTS90002", "The tenant was not found.")
		case r.PostFormValue("client_id") != Client:
			return denial(http.StatusBadRequest, "AADSTS700016", "The application was not found in the directory.")
		case r.PostFormValue("client_assertion") == "" && !s.isSecret(r.PostFormValue("client_secret")):
			return denial(http.StatusUnauthorized, "AADSTS7000215", "Invalid client secret provided.")
		}
		return ok(token{Type: "Bearer", Access: s.newToken(), ExpiresIn: int(tokenLife.Seconds())})
	})
}

func (s *Server) signInIdentity(w http.ResponseWriter, r *http.Request) {
	s.signIn(w, r, func() *reply {
		if id := r.FormValue("client_id"); id != "" && id != Client {
			return denial(http.StatusBadRequest, "", "Identity not found.")
		}
		return ok(token{Type: "Bearer", Access: s.newToken(), ExpiresOn: strconv.FormatInt(time.Now().Add(tokenLife).Unix(), 10)})
	})
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request, grant func() *reply) {
	s.cloud.Serve(w, r, sim.Call{Op: sim.OpSignIn, Action: "Token"}, func(w http.ResponseWriter, a sim.Answer) {
		if a.Pretend {
			blank().write(w)
			return
		}
		switch a.Class {
		case "":
			grant().write(w)
		case providers.Throttle:
			denial(http.StatusTooManyRequests, cmp.Or(a.Code, "AADSTS90055"), "There are too many requests.").waiting(a).write(w)
		case providers.Transient:
			denial(http.StatusServiceUnavailable, cmp.Or(a.Code, "AADSTS90033"), "A transient error has occurred.").write(w)
		default:
			denial(http.StatusUnauthorized, cmp.Or(a.Code, "AADSTS7000222"), "The client secret has expired.").write(w)
		}
	})
}

type token struct {
	Type      string `json:"token_type"`
	Access    string `json:"access_token"`
	ExpiresIn int    `json:"expires_in,omitempty"`
	ExpiresOn string `json:"expires_on,omitempty"`
}

// denial is OAuth's form of an error. As Entra's does, its text differs each time.
func denial(status int, code, message string) *reply {
	if code != "" {
		message = fmt.Sprintf("%s: %s Trace ID: %x", code, message, time.Now().UnixNano())
	}
	return &reply{status: status, body: struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}{"invalid_client", message}}
}

func (s *Server) isSecret(secret string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return secret == s.secret
}

func (s *Server) newToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf(tokenFormat, s.epoch, time.Now().Add(tokenLife).Unix(), s.tenant)
}

func (s *Server) authenticate(r *http.Request) *reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		epoch  int
		expiry int64
		tenant string
	)
	switch _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer "+tokenFormat, &epoch, &expiry, &tenant); {
	case err != nil || epoch != s.epoch || tenant != s.tenant:
		return refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	case time.Now().Unix() >= expiry:
		return refuse(http.StatusUnauthorized, "ExpiredAuthenticationToken", "The access token has expired.")
	}
	return nil
}
