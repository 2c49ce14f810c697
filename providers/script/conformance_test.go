package script

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/thirdparty"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestConformance(t *testing.T) {
	const noMarket, noHealth = "the scripts choose the market, and need not tell it", "the protocol says nothing of a host's health"
	providertest.Run(t, providertest.Subject{
		Notice: 2 * time.Minute,
		Unsupported: map[string]string{
			"boot script":                "the scripts send their own",
			"below the minimum":          "a request has no minimum",
			"deleted instance":           "a deleted instance is not told from a stopped one, and so shows as gone only once it is returned",
			"refusal of one market":      noMarket,
			"one market sold out":        noMarket,
			"spot notice":                noMarket,
			"pre-emption without notice": noMarket,
			"failed status check":        noHealth,
			"maintenance":                noHealth,
		},
		Connect: func(t testing.TB, cloud *sim.Cloud, network *sim.Network) providertest.Site {
			network.Handle("scripts.test", thirdparty.New(cloud))
			s := &Settings{Site: scriptproto.Site{DataDir: t.TempDir()}, Execute: thirdparty.Scripts(network.Transport(), "http://scripts.test")}
			template := &templates.Template{}
			s.NewSpec().Resolve(template, providers.Site{}, nil)
			return providertest.Site{Settings: s, OnDemand: template, Spot: template}
		},
	})
}
