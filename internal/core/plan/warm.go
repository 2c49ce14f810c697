package plan

import (
	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// keepWarm claims, or buys, the idle hosts that templates are to have ready
// beyond what pending jobs will take.
func (r *round) keepWarm() {
	if r.stock.Observation == nil {
		return // it is not known which hosts are idle
	}
	missing := map[int]int{}
	for t, template := range r.tables.configured() {
		if template.Idling.Min > 0 {
			hosts, until := template.Idling.MinAt(r.supply.now)
			missing[t] = hosts
			r.recheckAt(until)
		}
	}
	if len(missing) == 0 {
		return
	}
	for _, stage := range []fleet.Stage{fleet.Open, fleet.Reopenable, fleet.Coming} {
		for i := range r.stock.Rooms {
			room, claim := &r.stock.Rooms[i], &r.Claims[i]
			if room.Stage != stage || room.Used.Slots > 0 || room.Full || missing[room.Template] == 0 {
				continue
			}
			if room.Account != r.tables.templates[room.Template].Idling.Account {
				continue
			}
			n := min(room.Hosts-claim.Hosts, missing[room.Template])
			claim.Hosts += n
			claim.Warm = n > 0
			missing[room.Template] -= n
		}
	}
	for t, template := range r.tables.configured() {
		buyer := fleet.Consumer{Provider: template.Provider, TemplateID: template.ID, Account: template.Idling.Account}
		r.orderIdleHosts(buyer, missing[t], "")
	}
}
