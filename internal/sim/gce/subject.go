package gce

import (
	"cmp"
	"encoding/json"
	"path"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

// addSubject tells a request's call what it asks for, by which a fault may choose
// it. Whatever is wrong with the request is left for its answer to say.
func (s *Server) addSubject(r *request) {
	if r.call.Op == sim.OpTerminate {
		m, _ := s.cloud.Named(r.name)
		r.call.Instances = []string{cmp.Or(m.ID, r.name)}
	}
	if r.call.Op != sim.OpLaunch {
		return
	}
	lenient := protojson.UnmarshalOptions{DiscardUnknown: true}
	var bulk computepb.BulkInsertInstanceResource
	_ = lenient.Unmarshal(r.body, &bulk)
	props := bulk.InstanceProperties
	if props == nil {
		props = &computepb.InstanceProperties{}
		_ = lenient.Unmarshal(r.body, props)
		props.MachineType = new(path.Base(props.GetMachineType()))
	}
	for _, zone := range r.zones() {
		r.call.Places = append(r.call.Places, order(*r, zone, props).Place())
	}
	r.call.Template = templateOf(props)
}

// templateOf prefers the description, since a label cannot hold every ID.
func templateOf(props *computepb.InstanceProperties) string {
	var note struct {
		Ownership providers.Ownership `json:"ebroker"`
	}
	_ = json.Unmarshal([]byte(props.GetDescription()), &note) // It may be any text.
	return cmp.Or(note.Ownership.Template, props.GetLabels()[providers.TagTemplate])
}
