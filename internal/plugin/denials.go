package plugin

import (
	"context"
	"slices"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/plugin/takeover"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// checkAccount fails for a snapshot that the fleet would refuse as another
// account's, so that none of its denials is weighed.
func (s *session) checkAccount(snapshot providers.Snapshot) error {
	inUse := slices.ContainsFunc(s.view.Hosts, func(h fleet.Seen) bool { return h.State != fleet.Done }) || len(s.view.Launches) > 0
	for _, c := range s.view.Clouds {
		has, wants := snapshot.CloudAccount, c.CloudAccount
		if c.Name == s.env.Name && inUse && has != "" && wants != "" && has != wants {
			return providers.WrongAccount(has, wants)
		}
	}
	return nil
}

// showsOurs reports whether a snapshot has one of our instances, and so is of the right place.
func (s *session) showsOurs(snapshot providers.Snapshot) bool {
	return slices.ContainsFunc(snapshot.Instances, func(in providers.Instance) bool {
		_, found := s.found[in.ID]
		return found || s.host(scriptproto.Text(in.ID)) != nil
	})
}

// weighDenials keeps in a snapshot's Missing only what is to be believed, and does the
// same for the hosts of IBM's plug-in. LSF requeues the jobs of a host that is said to be
// gone. So a denial is not believed while LSF reaches a host that could be the instance,
// nor while LSF says nothing and the cloud shows no other instance of ours.
func (s *session) weighDenials(ctx context.Context, q providers.Query, snapshot *providers.Snapshot) {
	legacy := s.denied
	s.denied = nil
	if len(snapshot.Missing)+len(legacy) == 0 {
		return
	}
	c := s.observe(ctx, legacy...)
	vouched := c.silence == nil || s.showsOurs(*snapshot)
	var doubted []string
	believe := func(in *providers.Instance) bool {
		believed := vouched && !c.Of(in).Reachable()
		if !believed {
			doubted = append(doubted, takeover.Identity(*in))
		}
		return believed
	}
	for _, in := range legacy {
		s.vanished[takeover.Fold(scriptproto.Text(takeover.Identity(in)))] = believe(&in)
	}
	expected := make(map[string]*providers.Instance, len(q.Expected))
	for _, in := range q.Expected {
		expected[in.ID] = in
	}
	snapshot.Missing = slices.DeleteFunc(snapshot.Missing, func(id string) bool { return expected[id] == nil || !believe(expected[id]) })
	if doubted != nil {
		s.report(providers.Transient, "InstancesUnknown", "the cloud denies %d instances that LSF is not known to have lost, %s among them; "+
			"check that the credentials are for the right account, and that LSF's commands are on PATH", len(doubted), doubted[0])
	}
}
