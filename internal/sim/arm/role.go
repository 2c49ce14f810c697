package arm

import (
	"maps"
	"net/http"
	"slices"
)

const everything = "*"

// SetRole allows only the given actions from now on. At first all are allowed.
func (s *Server) SetRole(actions []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.role = slices.Clone(actions)
}

// Demanded lists, in order, the actions that the calls so far have needed.
func (s *Server) Demanded() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.demanded))
}

// authorize refuses, with the given code, the first action that the role lacks.
func (s *Server) authorize(code string, actions ...string) *reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, action := range actions {
		if action == "" {
			continue
		}
		s.demanded[action] = true
		if !slices.Contains(s.role, everything) && !slices.Contains(s.role, action) {
			return forbidden(code, action).reply(http.StatusForbidden)
		}
	}
	return nil
}

func forbidden(code, action string) fault {
	return fault{Code: code, Message: "The client does not have authorization to perform action '" + action + "'."}
}

func (s *Server) listPermissions(exchange) *reply {
	type permission struct {
		Actions []string `json:"actions"`
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return ok(list[permission]{Value: []permission{{s.role}}})
}

func (s *Server) listSubscriptions(exchange) *reply {
	type subscription struct {
		ID string `json:"subscriptionId"`
	}
	return ok(list[subscription]{Value: []subscription{{s.subscription}}})
}
