package scheduler

import (
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
)

// Directory finds the entry that an action is for. Its zero value is empty.
type Directory struct{ byLabel map[string][]listing }

type listing struct {
	name, address, instanceID string
	position                  int
}

// Add lists an entry, which the caller keeps at a position. Only the name is required.
func (d *Directory) Add(position int, name, address, instanceID string) {
	if d.byLabel == nil {
		d.byLabel = map[string][]listing{}
	}
	label := firstLabel(name)
	d.byLabel[label] = append(d.byLabel[label], listing{name, address, instanceID, position})
}

// Find gives the position of the entry with the target's name. Failing that, it
// takes the one entry that has the name in another domain and may be the same
// host. An instance ID alone finds nothing, since hosts misreport it.
func (d *Directory) Find(t Target) (position int, found bool) {
	alike := d.byLabel[firstLabel(t.Name)]
	for _, fits := range []func(listing) bool{
		func(l listing) bool { return l.name == t.Name },
		func(l listing) bool { return strings.EqualFold(l.name, t.Name) },
		func(l listing) bool { return l.instanceID != "" && strings.EqualFold(l.instanceID, t.InstanceID) },
		func(l listing) bool { return l.address != "" && l.address == t.Address },
		func(l listing) bool { return hostlist.SameHost(l.name, t.Name) },
		func(l listing) bool { return l.instanceID == "" && (l.address == "" || t.Address == "") },
	} {
		if i := slices.IndexFunc(alike, fits); i >= 0 && !slices.ContainsFunc(alike[i+1:], fits) {
			return alike[i].position, !alike[i].replaces(t)
		}
	}
	return 0, false
}

// Replaced reports whether Find passes over the target's entry, because a newer host has it.
func (d *Directory) Replaced(t Target) bool {
	_, found := d.Find(t)
	t.ListedID = ""
	_, named := d.Find(t)
	return named && !found
}

// replaces reports whether an entry has passed to another instance since the target's was observed.
func (l listing) replaces(t Target) bool {
	return t.ListedID != "" && l.instanceID != "" && !strings.EqualFold(l.instanceID, t.ListedID) && !strings.EqualFold(l.instanceID, t.InstanceID)
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(strings.ToLower(name), ".")
	return label
}
