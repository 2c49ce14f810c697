package binpack

import (
	"math"

	"github.com/ebroker-project/ebroker/templates"
)

// Space is an amount of the resources that jobs use on a host.
type Space struct{ Slots, MemMB, GPUs int }

// Unlimited is the MemMB of a host that does not state its memory.
const Unlimited = math.MaxInt / 2

// Capacity is the space of an empty host of some shape.
func Capacity(s templates.Shape) Space {
	if s.MemMB == 0 {
		s.MemMB = Unlimited
	}
	return Space(s)
}

// Holds reports whether other fits in s.
func (s Space) Holds(other Space) bool {
	return s.Slots >= other.Slots && s.MemMB >= other.MemMB && s.GPUs >= other.GPUs
}

// AtMost is s with no more of any resource than limit has.
func (s Space) AtMost(limit Space) Space {
	return Space{min(s.Slots, limit.Slots), min(s.MemMB, limit.MemMB), min(s.GPUs, limit.GPUs)}
}

// Copies is how many times each fits in s. each must have at least one slot.
func (s Space) Copies(each Space) int {
	n := s.Slots / each.Slots
	if each.MemMB > 0 {
		n = min(n, s.MemMB/each.MemMB)
	}
	if each.GPUs > 0 {
		n = min(n, s.GPUs/each.GPUs)
	}
	return n
}

// Minus is what is left of s once each is taken from it so many times.
func (s Space) Minus(each Space, times int) Space {
	return Space{s.Slots - times*each.Slots, s.MemMB - times*each.MemMB, s.GPUs - times*each.GPUs}
}
