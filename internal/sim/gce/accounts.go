package gce

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ebroker-project/ebroker/internal/sim"
)

// AddAccount implements [sim.Accounts]. The new project's service account has a
// role in that project alone.
func (s *Server) AddAccount(c *sim.Cloud) *strings.Replacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	other := New(c)
	other.only = fmt.Sprintf("other-project-%d", len(s.others)+1)
	s.others[other.only] = other
	return strings.NewReplacer(Project, other.only)
}

// serverOf is the server of the account that signs in with a request, or whose token it carries.
func (s *Server) serverOf(r *http.Request) *Server {
	var claims jwt.RegisteredClaims
	if r.URL.Path == tokenPath {
		_, _, _ = jwt.NewParser().ParseUnverified(r.PostFormValue("assertion"), &claims) // The sign-in verifies it.
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	defer s.mu.Unlock()
	for project, other := range s.others {
		if strings.Contains(claims.Issuer, "@"+project+".") || other.issued(token) {
			return other
		}
	}
	return s
}

func (s *Server) issued(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.tokens[token]
	return ok
}

// hasProject reports whether this server's account has a role in a project.
func (s *Server) hasProject(project string) bool {
	return project == s.only || s.only == "" && s.others[project] == nil
}
