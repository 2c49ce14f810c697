package fleet

import "time"

// Membership is a host's standing with the scheduler.
type Membership struct {
	Stage MembershipStage `json:"stage,omitempty"`
	// JoinedAt is when it was first seen reachable or busy. Some schedulers let a
	// host join before we have admitted it, so this is apart from Stage.
	JoinedAt time.Time `json:"joinedAt,omitzero"`
}

// MembershipStage is what we have told the scheduler about a host.
type MembershipStage string

// The stages.
const (
	NotAdmitted MembershipStage = ""
	Admitted    MembershipStage = "admitted"
	Removed     MembershipStage = "removed"
)

// Joined reports whether the host has ever been in the cluster.
func (m Membership) Joined() bool { return !m.JoinedAt.IsZero() }

// afterAdmit follows an admit call that worked.
func (m Membership) afterAdmit() Membership {
	if m.Stage == NotAdmitted {
		m.Stage = Admitted
	}
	return m
}

// afterNameRemoved follows the removal of another host with the same name. The
// admission of a host that has not joined goes with the name.
func (m Membership) afterNameRemoved() Membership {
	if m.Stage == Admitted && !m.Joined() {
		m.Stage = NotAdmitted
	}
	return m
}

// afterRelisting follows the cloud's listing of a host that we took for gone.
// It is to be removed again when it really is.
func (m Membership) afterRelisting() Membership {
	if m.Stage == Removed {
		m.Stage = Admitted
	}
	return m
}
