package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

// Trespass is what is wrong with a host, if it is a borrowed one. A scheduler
// cannot always tell, since a host may report nothing of where it came from.
type Trespass struct {
	// Jobs tell of those that should not run there.
	Jobs []Notice
	// Open, if set, says that such jobs could start there. Barred is then as in [Observation].
	Open   Notice
	Barred string
}

// maxOpenNotices keeps one bad image from filling the list of errors.
const maxOpenNotices = 10

// WithBorrowed gives the observation as it is once some hosts are known to be
// borrowed: their trespasses are among its notices. It shares its hosts with o.
func (o *Observation) WithBorrowed(borrowed func(*Host) bool) *Observation {
	if len(o.IfBorrowed) == 0 {
		return o
	}
	next, open := *o, 0
	next.Notices, next.IfBorrowed = slices.Clone(o.Notices), maps.Clone(o.IfBorrowed)
	for i := range o.Hosts {
		t, found := next.IfBorrowed[o.Hosts[i].Name]
		if !found || !borrowed(&o.Hosts[i]) {
			continue
		}
		delete(next.IfBorrowed, o.Hosts[i].Name)
		next.Notices, next.Barred = append(next.Notices, t.Jobs...), cmp.Or(next.Barred, t.Barred)
		if t.Open != (Notice{}) && open < maxOpenNotices {
			next.Notices = append(next.Notices, t.Open)
			open++
		}
	}
	return &next
}
