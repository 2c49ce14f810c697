package metrics_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestHoldsAreNamedWithTheirStagesAndEnds(t *testing.T) {
	tell(t, func(s *story) {
		end := time.Now().Add(time.Hour)
		s.Hold(
			fleet.Hold{Provider: "cloud", Pool: templates.Pool{Type: "small"}, Together: 8, Class: providers.Capacity, Because: "SoldOut", Until: end},
			fleet.Hold{Provider: "cloud", Pool: templates.Pool{Type: "large"}, Class: faults.ClassReturn, Because: "cannot be terminated", Until: end},
			fleet.Hold{Provider: "cloud", Class: faults.ClassUnfit, Because: "was closed", Until: end, Suspect: true},
		)
		s.Change(func(w *world) { w.OffersFail = &providers.Error{Class: providers.Auth, Code: "Denied"} })
		s.start()
		s.expect(figures{
			"holds{capacity,cloud}": 1, "holds{return,cloud}": 1, "holds{unfit,cloud}": absent, "holds{offers,cloud}": absent,
			"held{unfit,,,,cloud,suspect,,}":                                      1,
			"held_until_timestamp_seconds{capacity,SoldOut,,small,cloud,held,,8}": float64(end.Unix()),
		})
		s.pass(time.Hour)
		s.expect(figures{
			"holds{return,cloud}": absent, "held{return,,,large,cloud,due,,}": 1,
			"held_until_timestamp_seconds{return,,,large,cloud,due,,}": absent,
		})
	})
}

func TestManyClassesOfJobMakeFewSeries(t *testing.T) {
	for name, c := range map[string]struct{ queues, series, unnamed int }{
		"in one queue":   {queues: 1, series: 2},
		"in many queues": {queues: 1000, series: 200, unnamed: 801},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				var holds []fleet.Hold
				for i := range 1000 {
					jobs := scheduler.Class{Owner: scheduler.Owner{User: "secret", Queue: strconv.Itoa(i % c.queues)}, Select: "secret", MemMB: i}
					holds = append(holds, fleet.Hold{Jobs: jobs, Class: faults.ClassJob, Because: "a secret job pended", Until: time.Now()})
				}
				s.Hold(holds...)
				s.start()
				s.Order(api.Steering{Verb: api.Hold, Template: "small"})
				s.pass(0)
				series := 0
				for name := range s.scrape() {
					if strings.HasPrefix(name, "held{") {
						series++
					}
					if strings.Contains(name, "secret") {
						t.Fatalf("there is a series %s", name)
					}
				}
				if series != c.series {
					t.Errorf("there are %d series, want %d", series, c.series)
				}
				s.expect(figures{"held_unnamed{}": float64(c.unnamed), "held{admin,,,,cloud,held,small,}": 1})
			})
		})
	}
}
