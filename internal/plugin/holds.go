package plugin

import (
	"math"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/templates"
)

// allowedByHolds is the most hosts that one request can get of a template: none
// while its pools are held or on trial, and one while the best of them is due.
func allowedByHolds(t *templates.Template, holds []fleet.Hold, now time.Time) (most int) {
	for _, pool := range t.Pools {
		allowed := math.MaxInt
		for _, h := range holds {
			if h.Together > 0 || !h.Covers(t, pool) {
				continue
			}
			switch h.Stage(now) {
			case fleet.InForce, fleet.OnTrial:
				allowed = 0
			case fleet.Due:
				allowed = min(allowed, 1)
			case fleet.Suspected, fleet.Lapsed:
			}
		}
		most = max(most, allowed)
	}
	return most
}
