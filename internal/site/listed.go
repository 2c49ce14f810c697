package site

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

// Listed says which of a scheduler's entries could be which instance. It is for
// the commands that have one observation, and no record of earlier ones.
type Listed struct {
	prefix string
	// IDs and labels are in lower case. A label is an address, or a name without its domain.
	entriesByID, entriesByLabel map[string][]*scheduler.Host
	// fitting are the IDs of the instances that have each label, and owning is the instance that has each ID or Ref.
	fitting map[string][]string
	owning  map[string]*providers.Instance
}

// NewListed indexes entries, and all the instances that they are known to be among.
func NewListed(naming config.Naming, entries []scheduler.Host, instances []providers.Instance) *Listed {
	l := &Listed{
		prefix: naming.Prefix, entriesByID: map[string][]*scheduler.Host{}, entriesByLabel: map[string][]*scheduler.Host{},
		fitting: map[string][]string{}, owning: map[string]*providers.Instance{},
	}
	for i := range entries {
		e := &entries[i]
		id := strings.ToLower(e.InstanceID)
		l.entriesByID[id] = append(l.entriesByID[id], e)
		for _, label := range labels(e.Name, e.Address) {
			l.entriesByLabel[label] = append(l.entriesByLabel[label], e)
		}
	}
	for i := range instances {
		in := &instances[i]
		for _, id := range idsOf(in) {
			l.owning[id] = in
		}
		for _, label := range l.labelsOf(in) {
			l.fitting[label] = append(l.fitting[label], in.ID)
		}
	}
	return l
}

// Entries are those that could be one instance.
type Entries struct {
	// Own is the one that is known to be it, if any. It is among Possible.
	Own      *scheduler.Host
	Possible []*scheduler.Host
}

// Of gives the entries that have an instance's ID, its address or the first
// label of its name, but for those that are plainly another instance.
func (l *Listed) Of(in *providers.Instance) Entries {
	var found []*scheduler.Host
	for _, id := range idsOf(in) {
		found = append(found, l.entriesByID[id]...)
	}
	for _, label := range l.labelsOf(in) {
		found = append(found, l.entriesByLabel[label]...)
	}
	var entries Entries
	var own []*scheduler.Host
	for _, e := range found {
		if slices.Contains(entries.Possible, e) || l.isAnother(e, in) {
			continue
		}
		entries.Possible = append(entries.Possible, e)
		if l.is(e, in) {
			own = append(own, e)
		}
	}
	if len(own) == 1 {
		entries.Own = own[0]
	}
	return entries
}

// is reports whether nothing speaks against a possible entry's being an instance.
func (l *Listed) is(e *scheduler.Host, in *providers.Instance) bool {
	id := strings.ToLower(e.InstanceID)
	switch {
	case id == "":
		return !l.fitsAnother(e, in) && !hasOtherAddress(e, in)
	case !slices.Contains(idsOf(in), id):
		return false
	case l.fits(e, in):
		return true
	}
	return len(l.entriesByID[id]) == 1 && !l.fitsAnother(e, in) && !hasOtherAddress(e, in)
}

// isAnother reports whether an entry alone has another instance's ID, and has its name or address too.
func (l *Listed) isAnother(e *scheduler.Host, in *providers.Instance) bool {
	id := strings.ToLower(e.InstanceID)
	other := l.owning[id]
	return other != nil && other.ID != in.ID && len(l.entriesByID[id]) == 1 && l.fits(e, other)
}

func (l *Listed) fits(e *scheduler.Host, in *providers.Instance) bool {
	own := l.labelsOf(in)
	return slices.ContainsFunc(labels(e.Name, e.Address), func(label string) bool { return slices.Contains(own, label) })
}

func (l *Listed) fitsAnother(e *scheduler.Host, in *providers.Instance) bool {
	for _, label := range labels(e.Name, e.Address) {
		if slices.ContainsFunc(l.fitting[label], func(id string) bool { return id != in.ID }) {
			return true
		}
	}
	return false
}

func hasOtherAddress(e *scheduler.Host, in *providers.Instance) bool {
	return e.Address != "" && e.Address != in.Address && e.Address != in.PublicAddress
}

func idsOf(in *providers.Instance) []string {
	return slices.DeleteFunc([]string{strings.ToLower(in.ID), strings.ToLower(in.Ref)}, func(id string) bool { return id == "" })
}

var dashes = strings.NewReplacer(".", "-", ":", "-")

func (l *Listed) labelsOf(in *providers.Instance) []string {
	names := []string{in.Name, in.Address, in.PublicName, in.PublicAddress}
	if l.prefix != "" && in.Address != "" {
		names = append(names, l.prefix+"-"+dashes.Replace(in.Address))
	}
	return labels(names...)
}

func labels(names ...string) (list []string) {
	for _, name := range names {
		if name != "" {
			list = append(list, Label(name))
		}
	}
	return list
}

// Label is a host's name in lower case, without its domain. An address stays whole.
func Label(name string) string {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.String()
	}
	first, _, _ := strings.Cut(strings.ToLower(name), ".")
	return first
}

// Jobs is the most that any of the entries has.
func (e Entries) Jobs() (jobs int) {
	for _, entry := range e.Possible {
		if entry.Busy() {
			jobs = max(jobs, entry.Jobs, 1)
		}
	}
	return jobs
}

// Open reports whether a job could start on any of the entries.
func (e Entries) Open() bool {
	return slices.ContainsFunc(e.Possible, func(entry *scheduler.Host) bool { return entry.Status == scheduler.OK })
}

// Reachable reports whether the scheduler reaches any of the entries.
func (e Entries) Reachable() bool {
	return slices.ContainsFunc(e.Possible, func(entry *scheduler.Host) bool { return entry.Status != scheduler.Unavailable })
}

// Target is an instance with an entry of its own, as an action needs it.
func (e Entries) Target(in *providers.Instance) scheduler.Target {
	return scheduler.Target{
		Name: e.Own.Name, Address: in.Address, InstanceID: in.ID,
		Provider: in.Ownership.Provider, TemplateID: in.Ownership.Template, Account: in.Ownership.Account,
	}
}
