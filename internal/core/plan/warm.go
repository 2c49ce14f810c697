package plan

import (
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// keepWarm claims, or buys, the idle hosts that templates are to have ready
// beyond what pending jobs will take.
func (r *round) keepWarm() {
	if r.stock.Observation == nil {
		return // it is not known which hosts are idle
	}
	lacking := map[int]int{}
	for t, template := range r.menu.configured() {
		if template.Idling.Min > 0 {
			hosts, until := template.Idling.MinAt(r.market.now)
			lacking[t] = hosts
			r.recheck(until)
		}
	}
	if len(lacking) == 0 {
		return
	}
	for _, stage := range []fleet.Stage{fleet.Open, fleet.Reopenable, fleet.Coming} {
		for i := range r.stock.Rooms {
			room, claim := &r.stock.Rooms[i], &r.Claims[i]
			if room.Stage != stage || room.Used.Slots > 0 || lacking[room.Template] == 0 || room.Account != r.menu.templates[room.Template].Idling.Account {
				continue
			}
			n := min(room.Hosts-claim.Hosts, lacking[room.Template])
			claim.Hosts, claim.Warm = claim.Hosts+n, n > 0
			lacking[room.Template] -= n
		}
	}
	for t, template := range r.menu.configured() {
		r.orderPlain(config.Consumer{Provider: template.Provider, TemplateID: template.ID, Account: template.Idling.Account}, lacking[t], "")
	}
}
