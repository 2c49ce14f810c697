package google

import (
	"cmp"
	"path"
	"strings"
)

// resource is the address of something in Compute Engine. It is zonal if it
// has a zone, else regional if it has a region, else global.
type resource struct {
	project, region, zone string
	collection, name      string
}

// with overrides r with what text says. That is a name, a path or a URL.
func (r resource) with(text string) resource {
	parts := strings.Split(text, "/")
	r.name = parts[len(parts)-1]
	for i := 0; i < len(parts)-1; i++ {
		switch parts[i] {
		case "projects":
			i++
			r.project = parts[i]
		case "global":
			r.region, r.zone = "", ""
		case "regions":
			i++
			r.region, r.zone = parts[i], ""
		case "zones":
			i++
			r.zone = parts[i]
		case "family":
			r.name = "family/" + r.name
		}
	}
	return r
}

// inRegion is the region that holds r, if any.
func (r resource) inRegion() string { return cmp.Or(regionOf(r.zone), r.region) }

// String is the partial URL that Google accepts wherever it accepts a full one.
func (r resource) String() string {
	scope := "global"
	if r.zone != "" {
		scope = "zones/" + r.zone
	} else if r.region != "" {
		scope = "regions/" + r.region
	}
	return path.Join("projects", r.project, scope, r.collection, r.name)
}

// lastPart is the name at the end of a URL.
func lastPart(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

func (p *provider) global(collection, text string) resource {
	return resource{project: p.project, collection: collection}.with(text)
}

func (p *provider) zonal(zone, collection, text string) resource {
	return resource{project: p.project, zone: zone, collection: collection}.with(text)
}
