package identity

// State is what an observation says about who a host is.
type State uint8

// The states. A host in any but Matched and Inferred has no entry.
const (
	// Absent means that no entry could be this host.
	Absent State = iota
	// Matched means that one entry is, by its instance ID.
	Matched
	// Inferred means that one entry is taken for it, by its name or address.
	Inferred
	// Displaced means that another machine's entry has this host's name. Nothing
	// may be done to that name on this host's behalf.
	Displaced
	// InDoubt means that the scheduler lists a host that we cannot identify.
	// It may be this one, so no timer may end this one.
	InDoubt
	// DisplacedInDoubt is both of those at once.
	DisplacedInDoubt
)

// IsDisplaced reports whether another machine's entry has the host's name.
func (s State) IsDisplaced() bool { return s == Displaced || s == DisplacedInDoubt }

// IsInDoubt reports whether an entry that we cannot identify may be the host.
func (s State) IsInDoubt() bool { return s == InDoubt || s == DisplacedInDoubt }

func (s State) displaced() State {
	switch s {
	case Absent:
		return Displaced
	case InDoubt:
		return DisplacedInDoubt
	case Matched, Inferred, Displaced, DisplacedInDoubt:
	}
	return s
}

func (s State) doubted() State {
	switch s {
	case Absent:
		return InDoubt
	case Displaced:
		return DisplacedInDoubt
	case Matched, Inferred, InDoubt, DisplacedInDoubt:
	}
	return s
}
