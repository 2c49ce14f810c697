package store

import (
	"slices"
	"testing"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/providers"
)

func TestAnHeirIsCommittedBeforeTheHostWhoseClosureItTakes(t *testing.T) {
	host := func(id string, removed bool) *fleet.Host {
		return &fleet.Host{Instance: providers.Instance{ID: id}, Closure: true, Removed: removed}
	}
	dead, heir, other := host("a", true), host("c", false), host("b", false)
	if got := byKey([]*fleet.Host{heir, dead, other}); !slices.Equal(got, []*fleet.Host{other, heir, dead}) {
		t.Errorf("the order is %s, %s, %s", got[0].Key(), got[1].Key(), got[2].Key())
	}
}
