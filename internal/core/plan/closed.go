package plan

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

func (s *supply) offeredNowhere(t int) bool {
	for _, p := range s.tables.templates[t].Pools {
		if !s.unoffered(t, p) {
			return false
		}
	}
	return true
}

// hold gives the hold that will end first, if every offered pool of some
// weights is held.
func (s *supply) hold(t int, weights weightRange) (soonest *fleet.Hold) {
	for _, p := range s.tables.templates[t].Pools {
		if s.unoffered(t, p) || !weights.has(p.Weight) {
			continue
		}
		h := s.holdOn(t, p)
		if h == nil {
			return nil
		}
		if soonest == nil || outlasts(soonest, h) {
			soonest = h
		}
	}
	return soonest
}

// whyClosed says why a template is not for sale, and until when. It is empty if it is.
func (s *supply) whyClosed(t int) (string, time.Time) {
	template := s.tables.templates[t]
	h := s.hold(t, anyWeight)
	switch {
	case template.Unusable != "":
		return "cannot be used: " + template.Unusable, time.Time{}
	case s.stock.Barred[template.Provider] != "":
		return s.stock.Barred[template.Provider], time.Time{}
	case h != nil && h.Until.IsZero():
		return "is held (" + h.Because + ")", time.Time{}
	case h != nil:
		return "is held until " + h.Until.In(s.now.Location()).Format(time.TimeOnly) + " (" + h.Because + ")", h.Until
	case s.offeredNowhere(t):
		return "is not offered: the cloud does not sell " + template.Pools[0].String(), time.Time{}
	}
	return "", time.Time{}
}
