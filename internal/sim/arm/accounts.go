package arm

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sim"
)

// AddAccount implements [sim.Accounts]. The new subscription is in a tenant of its own.
func (s *Server) AddAccount(c *sim.Cloud) *strings.Replacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	other := New(c)
	prefix := fmt.Sprintf("%08d", len(s.others)+1)
	other.tenant, other.subscription = prefix+Tenant[len(prefix):], prefix+Subscription[len(prefix):]
	other.sizes = slices.Clone(s.sizes)
	s.others = append(s.others, other)
	return strings.NewReplacer(Tenant, other.tenant, Subscription, other.subscription)
}

// serverOf is the server of the tenant that a request signs in to, or whose token it carries.
func (s *Server) serverOf(r *http.Request) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.others {
		if strings.HasPrefix(r.URL.Path, "/"+other.tenant+"/") || strings.HasSuffix(r.Header.Get("Authorization"), other.tenant) {
			return other
		}
	}
	return s
}

// checkTenant refuses a subscription of another tenant. An added tenant has one
// subscription, and the first has all the rest.
func (s *Server) checkTenant(r request) *reply {
	asked := r.PathValue("subscription")
	s.mu.Lock()
	defer s.mu.Unlock()
	added := slices.ContainsFunc(s.others, func(other *Server) bool { return strings.EqualFold(other.subscription, asked) })
	if asked == "" || strings.EqualFold(asked, s.subscription) || s.tenant == Tenant && !added {
		return nil
	}
	return refuse(http.StatusUnauthorized, "InvalidAuthenticationTokenTenant",
		"The access token is from the wrong issuer. It must match the tenant associated with this subscription.")
}
