package store

import (
	"slices"
	"testing"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/providers"
)

func TestANamesakeIsCommittedBeforeTheHostWhoseClosureItTakes(t *testing.T) {
	host := func(id string, stage fleet.MembershipStage) *fleet.Host {
		return &fleet.Host{Instance: providers.Instance{ID: id}, Closure: fleet.Closed, Membership: fleet.Membership{Stage: stage}}
	}
	dead, namesake, other := host("a", fleet.Removed), host("c", fleet.Admitted), host("b", fleet.Admitted)
	if got := byKey([]*fleet.Host{namesake, dead, other}); !slices.Equal(got, []*fleet.Host{other, namesake, dead}) {
		t.Errorf("the order is %s, %s, %s", got[0].Key(), got[1].Key(), got[2].Key())
	}
}
