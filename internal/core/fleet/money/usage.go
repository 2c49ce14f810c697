package money

import (
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// spansPerStint bounds a host's record, which is written at each change of work.
const spansPerStint = 32

// Usage is the part of a host's life that is not in the ledger yet.
type Usage struct {
	// BookedTo is where its last stint ends, or zero if it has none.
	BookedTo time.Time `json:"bookedTo,omitzero"`
	// Busy is when it has worked since then, besides from BusySince on.
	Busy      []ledger.Span `json:"busy,omitempty"`
	BusySince time.Time     `json:"busySince,omitzero"`
}

// StoppedAt is the usage of a host whose work has ended at a time.
func (u Usage) StoppedAt(t time.Time) Usage {
	if !u.BusySince.IsZero() {
		u.Busy = append(slices.Clip(u.Busy), ledger.Span{From: u.BusySince, To: t})
		u.BusySince = time.Time{}
	}
	return u
}

// Full reports whether it is time to move it to the ledger.
func (u Usage) Full() bool { return len(u.Busy) >= spansPerStint }
