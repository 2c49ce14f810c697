package providertest

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// A refusal of one thing must not be taken for, or turn into, a refusal of more.
var scopeScenarios = []scenario{
	{"refusal of one template", refusedTemplate},
	{"refusal of one market", refusedMarket},
	{"one market sold out", soldOutMarket},
}

func refusedTemplate(w *world) {
	w.cloud.Inject(sim.Fault{Template: "Large.1", Class: providers.Auth})
	w.start(1)

	w.identity.Template = "Large.1"
	l := w.request(w.OnDemand, 1)
	w.wantIDs("the running instances", ids(w.complete(l)), nil)
	w.wantReason(l, providers.Auth)

	w.identity.Template = "small"
	w.start(1)
}

func refusedMarket(w *world) {
	w.cloud.Inject(sim.Fault{Pool: templates.Pool{Market: templates.Spot}, Class: providers.Auth})
	l := w.request(w.Spot, 1)
	w.wantIDs("the running instances", ids(w.complete(l)), nil)
	w.wantReason(l, providers.Auth)
	w.start(1)
}

// wantNarrow checks that an error blames no more than its launch had asked for. A
// provider that is told no pool has none to name.
func (w *world) wantNarrow(l *launch, e *providers.Error) {
	w.Helper()
	if e.Own && !e.Class.IsShortage() {
		w.Errorf("error %q, of class %s, is marked as a shortage", e, e.Class)
	}
	named := e.Pool != templates.Pool{}
	if !named && l.Pools[0] != (templates.Pool{}) && e.InstanceID == "" {
		w.Errorf("error %q names no pool", e)
	}
	// Whatever its type, a full subnet is full for all.
	wholeLocation := e.Pool == templates.Pool{Location: e.Pool.Location}
	if e.Class.IsShortage() && !e.Own && !wholeLocation && (e.Pool.Type == "" || e.Pool.Market == "") {
		w.Errorf("error %q holds %q for every template, which is more than one type on one market", e, e.Pool)
	}
}

// A shortage of one market leaves the other alone.
func soldOutMarket(w *world) {
	w.cloud.SellOut(templates.Pool{Market: templates.Spot})
	l := w.request(w.Spot, 1)
	w.complete(l)
	w.wantReason(l, providers.Capacity)
	for _, e := range l.errors {
		if !e.Own && slices.ContainsFunc(w.OnDemand.Pools, e.Pool.Covers) {
			w.Errorf("error %q holds %q, which covers on-demand hosts", e, e.Pool)
		}
	}
	w.start(1)
}
