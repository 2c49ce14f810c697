package google

import (
	"sync"

	"github.com/ebroker-project/ebroker/providers"
)

// usedRegions are the regions in which the cluster may have instances. A listing
// covers every region, and without this an outage in any of them would fail it.
type usedRegions struct {
	mu      sync.Mutex
	regions map[string]bool
	// known is set by the first complete listing. Until then, any region may be in use.
	known bool
}

func (f *usedRegions) add(region string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.regions == nil {
		f.regions = map[string]bool{}
	}
	f.regions[region] = true
}

func (f *usedRegions) addListing(instances []providers.Instance) {
	for _, instance := range instances {
		f.add(regionOf(instance.Zone))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known = true
}

// excludes reports whether a scope, such as "zones/us-east1-b", is known to hold
// none of the cluster's instances.
func (f *usedRegions) excludes(scope string) bool {
	region := resource{}.with(scope).inRegion()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known && region != "" && !f.regions[region]
}
