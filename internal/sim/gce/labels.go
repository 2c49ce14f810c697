package gce

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/ebroker-project/ebroker/internal/sim"
)

func fingerprint(labels map[string]string) string {
	sum := sha256.Sum256(fmt.Append(nil, labels))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

// setLabels replaces all of an instance's labels.
func (s *Server) setLabels(r request) (proto.Message, *failure) {
	var body computepb.InstancesSetLabelsRequest
	if f := r.decode(&body); f != nil {
		return nil, f
	}
	m, f := s.find(r)
	if f != nil {
		return nil, f
	}
	if body.GetLabelFingerprint() != fingerprint(m.Tags) {
		return nil, &failure{status: http.StatusPreconditionFailed, reason: "conditionNotMet", message: "Labels fingerprint either invalid or resource labels have changed"}
	}
	if f := checkLabels(body.GetLabels()); f != nil {
		return nil, f
	}
	if !r.pretend {
		s.cloud.Update(m.ID, func(m *sim.Machine) { m.Tags = body.GetLabels() })
	}
	op := s.begin(r, "setLabels", link(r.project, r.scope(), "instances", m.Name))
	accepted := proto.Clone(op.Operation)
	op.end("")
	return accepted, nil
}
