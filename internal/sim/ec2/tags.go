package ec2

import (
	"maps"

	"github.com/ebroker-project/ebroker/internal/sim"
)

// createTags adds to the tags of instances. It tags none if an ID is unknown.
func (s *Server) createTags(r request) (reply, *apiError) {
	machines, err := s.find(r.list("ResourceId"))
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		tags := map[string]string{}
		maps.Copy(tags, m.Tags)
		for _, tag := range r.items("Tag") {
			tags[tag.get("Key")] = tag.get("Value")
		}
		if len(tags) > maxTags {
			return nil, invalid("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
		}
		if !r.pretend {
			s.cloud.Update(m.ID, func(m *sim.Machine) { m.Tags = tags })
		}
	}
	return struct {
		Done bool `xml:"return"`
	}{true}, nil
}
