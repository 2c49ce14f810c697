package providertest

import (
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// A refusal of one thing must not be taken for, or turn into, a refusal of more.
var scopeScenarios = []scenario{
	{"refusal of one template", refusedTemplate},
	{"refusal of one market", refusedMarket},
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
