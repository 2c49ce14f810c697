package page

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/core/plan"
	"github.com/ebroker-project/ebroker/internal/daemon/broker"
	"github.com/ebroker-project/ebroker/internal/daemon/server/brokertest"
	"github.com/ebroker-project/ebroker/internal/daemon/server/digest"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestEachHoldIsShownInOnePlace(t *testing.T) {
	past, soon, pool := time.Now().Add(-time.Hour), time.Now().Add(time.Hour), templates.Pool{Type: "m5"}
	all := []fleet.Hold{
		{Provider: "cloud", TemplateID: "held", Class: providers.BadTemplate, Until: soon},
		{Provider: "cloud", TemplateID: "held", Pool: pool, Together: 8, Class: providers.Capacity, Until: soon},
		{Provider: "cloud", TemplateID: "due", Class: providers.Timeout, Until: past},
		{Provider: "cloud", TemplateID: "open", Pool: pool, Class: faults.ClassUnfit, Until: soon, Suspect: true},
		{Provider: "cloud", Class: fleet.ClassOffers, Until: soon},
		{Provider: "cloud", Class: providers.Timeout, Until: past},
	}
	for i := range 1000 {
		all = append(all, fleet.Hold{Jobs: scheduler.Class{Owner: scheduler.Owner{User: strconv.Itoa(i)}}, Class: faults.ClassJob, Until: past})
	}
	all[len(all)-1].Until = soon
	places := placeHolds(digest.Digest{Sight: broker.Sight{View: &fleet.View{Holds: all}}})

	brief := func(holds ...hold) (list []string) {
		for _, h := range holds {
			list = append(list, fmt.Sprintf("%s %s [%s] %t", h.Stage, h.Class, h.Part, h.StopsLaunches))
		}
		return list
	}
	ofTemplate := func(id string, standing *fleet.Hold) []string {
		described := describeTemplate(&digest.Template{
			Provider: "cloud", ID: id, Standing: &plan.Standing{Template: brokertest.Template(id, 1, 1), Hold: standing},
		}, places)
		deciding := []string{"open"}
		if described.Hold != nil {
			deciding = brief(*described.Hold)
		}
		return append(deciding, brief(described.Holds.Shown...)...)
	}
	same(t, "a held template", ofTemplate("held", &all[0]), []string{"held template [] true", "held capacity [m5, 8 or more hosts at once] true"})
	same(t, "a due template", ofTemplate("due", nil), []string{"due timeout [] false"})
	same(t, "an open template", ofTemplate("open", nil), []string{"open", "suspect unfit [m5] false"})
	same(t, "the provider", brief(describeHolds(places.byProvider["cloud"]).Shown...), []string{"due timeout [] false", "held offers [] false"})
	jobs := describeHolds(places.onJobs)
	same(t, "the classes of job", []int{len(jobs.Shown), jobs.Total}, []int{shownHolds, 1000})
	same(t, "the first of them", brief(jobs.Shown[0]), []string{"held job [jobs of user 999] true"})
}
