package lsf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// pool is a numeric resource that hosts share, such as a licence, as a new host would find it.
type pool struct {
	// onSite says why a new host has no share in it, if it has none.
	onSite string
	// limit is nil where it is not known how much is free.
	limit *ration.Limit
	free  float64
}

// pool is nil for a resource that hosts do not share.
func (r *rationing) pool(resource string) *pool {
	name := strings.ToLower(resource)
	p, known := r.pools[name]
	if !known {
		p = r.findPool(name)
		r.pools[name] = p
	}
	return p
}

// findPool takes the hosts from the ResourceMap and the amount from bhosts -s. Either may be missing.
func (r *rationing) findPool(name string) *pool {
	rows := slices.DeleteFunc(slices.Clone(r.shared), func(row resource) bool { return row.name != name })
	declared := r.LSF.Resource(name)
	switch {
	case declared != nil && declared.Shared() && !slices.ContainsFunc(rows, resource.everywhere):
		return r.mappedPool(declared, rows)
	case len(rows) == 0:
		return nil
	}
	row := widest(rows)
	hosts := r.lists.placesOf(row)
	switch {
	case row.everywhere():
	case len(row.hosts) == 1 && len(rows) > 1:
		return nil // each host has its own
	case len(rows) == 1 && !r.lists.hasBorrowed(hosts) && !r.HasAttribute(name) && !r.ownHostsAre(hosts):
		return &pool{onSite: onSite(name, "the ResourceMap")}
	}
	return newPool(name, row.value)
}

// ownHostsAre reports whether a set has every host but the borrowed ones. volclava
// lists those for a resource that is mapped to [all].
func (r *rationing) ownHostsAre(hosts resreq.Set) bool {
	others := slices.Clone(r.lists.all)
	others.AndNot(r.lists.borrowed)
	others.AndNot(hosts)
	return others.Empty()
}

func (r *rationing) mappedPool(declared *lsfmodel.Resource, rows []resource) *pool {
	var ours *lsfmodel.Location
	for i, l := range declared.Locations {
		switch hosts := r.lists.inFiles(l.Hosts); {
		case l.Hosts.Names(lsfmodel.Default):
			return nil
		case hosts.newHost != lsfmodel.No:
			ours = &declared.Locations[i]
		default:
			rows = slices.DeleteFunc(rows, func(row resource) bool {
				return slices.ContainsFunc(row.hosts, func(host string) bool {
					place, listed := r.lists.place(host)
					return listed && hosts.listed.Has(place)
				})
			})
		}
	}
	switch {
	case ours == nil && r.HasAttribute(declared.Name):
		return nil // a borrowed host reports its own
	case ours == nil:
		return &pool{onSite: onSite(declared.Name, placeOf(declared.MappedAt))}
	case declared.Type != "numeric":
		return nil
	case len(rows) > 0:
		return newPool(declared.Name, widest(rows).value)
	case limit(ours.Value) < 0:
		return &pool{}
	}
	return newPool(declared.Name, number(limit(ours.Value)-r.reservedOn(r.lists.inFiles(ours.Hosts), declared.Name)))
}

// reservedOn is how much of a resource the jobs on some hosts hold.
func (r *rationing) reservedOn(hosts *reach, resource string) (sum float64) {
	for _, k := range r.started {
		sum += r.inUse(k, resource, hosts)
	}
	return sum
}

func onSite(resource, place string) string {
	return fmt.Sprintf("it needs %s, which only the site's own hosts have; to share that with borrowed hosts, map it to [all] in %s", resource, place)
}

func (row resource) everywhere() bool { return slices.Contains(row.hosts, "ALL") }

// widest is the instance on which a new host is taken to draw.
func widest(rows []resource) resource {
	if i := slices.IndexFunc(rows, resource.everywhere); i >= 0 {
		return rows[i]
	}
	return slices.MaxFunc(rows, func(a, b resource) int { return len(a.hosts) - len(b.hosts) })
}

// newPool takes a TOTAL of bhosts -s, which is net of what is reserved. It is "-" until an elim has reported.
func newPool(name, total string) *pool {
	free, err := strconv.ParseFloat(total, 64)
	if total != "-" && (err != nil || !(math.Abs(free) < 1e15)) {
		return nil
	}
	free = max(free, 0)
	reason := fmt.Sprintf("it waits for %s, of which %s are free for it and the jobs ahead of it", name, number(free))
	return &pool{limit: &ration.Limit{Left: free, Reason: reason}, free: free}
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
