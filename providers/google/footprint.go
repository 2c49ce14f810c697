package google

import (
	"sync"

	"github.com/ebroker-project/ebroker/providers"
)

// footprint is the regions in which the cluster may have instances. A listing
// spans the world, and without this an outage anywhere would fail it.
type footprint struct {
	mu      sync.Mutex
	regions map[string]bool
	// known says that there has been a whole listing. Until then any region may be one.
	known bool
}

func (f *footprint) add(region string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.regions == nil {
		f.regions = map[string]bool{}
	}
	f.regions[region] = true
}

func (f *footprint) addListing(instances []providers.Instance) {
	for _, instance := range instances {
		f.add(regionOf(instance.Zone))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known = true
}

// excludes reports whether a scope, such as "zones/us-east1-b", is known to hold none.
func (f *footprint) excludes(scope string) bool {
	region := resource{}.with(scope).inRegion()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known && region != "" && !f.regions[region]
}
