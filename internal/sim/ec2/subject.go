package ec2

import (
	"net/http"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// addSubject tells a call what it asks for, by which a fault may choose it.
// Whatever is wrong with the request is left for its answer to say.
func (s *Server) addSubject(call *sim.Call, received *http.Request, f form) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := request{form: f}
	r.region, _ = s.signedFor(received)
	var orders []sim.Request
	switch call.Action {
	case "TerminateInstances":
		call.Instances = f.list("InstanceId")
	case "RunInstances":
		if order, err := s.runOrder(r); err == nil {
			orders = append(orders, order)
		}
	case "CreateFleet":
		pools, _ := s.fleetPools(r)
		for _, p := range pools {
			orders = append(orders, p.order)
		}
	}
	for _, order := range orders {
		call.Places = append(call.Places, order.Place())
		call.Template = order.Tags[providers.TagTemplate]
	}
}
