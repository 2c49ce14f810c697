package aws

import (
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
)

const ourAccount = "account " + simec2.AccountID

func (w *world) swapKeys(change *strings.Replacer) {
	if _, err := sim.SwapCredentials(w.keys["AWS_CREDENTIAL_FILE"], change); err != nil {
		w.Fatal(err)
	}
}

func TestTheAccountIsFoundWithoutSTS(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Action: "GetCallerIdentity", Hang: true})
		start := time.Now()
		for range 5 {
			wantEqual(w, "the account", w.snapshot(providers.Query{}).CloudAccount, ourAccount)
		}
		wantEqual(w, "the time taken", time.Since(start), stsTimeout)

		w.server.SetKeys("rotated")
		w.swapKeys(strings.NewReplacer(simec2.AccessKeyID, "rotated"))
		l := w.request(w.template(onDemand), 1)
		l.CloudAccount = ourAccount
		w.launch(l)

		w.open()
		w.cloud.ResetCounts()
		wantEqual(w, "the account", w.snapshot(providers.Query{}).CloudAccount, ourAccount)
		wantEqual(w, "the calls to STS beside a listing", w.cloud.CallsTo("GetCallerIdentity"), 0)
	})
}

func TestKeysOfAnUnknownAccountDenyAndLaunchNothing(t *testing.T) {
	play(t, func(w *world) {
		q := providers.Query{Expected: providertest.Expect(w.start(onDemand, 2))}
		w.snapshot(q)
		other := sim.NewCloud(sim.Knobs{})
		defer other.Close()
		other.Inject(sim.Fault{Action: "GetCallerIdentity", Hang: true})
		other.Inject(sim.Fault{Action: "DescribeSecurityGroups", Class: providers.Auth, Code: "UnauthorizedOperation"})
		w.swapKeys(w.server.AddAccount(other))
		for range 3 {
			s := w.snapshot(q)
			wantEqual(w, "the account", s.CloudAccount, "")
			wantEqual(w, "the missing", s.Missing, nil)
		}
		wantEqual(w, "the calls to STS", other.CallsTo("GetCallerIdentity"), 1)

		l := w.request(w.template(onDemand), 1)
		l.CloudAccount = ourAccount
		_, err := w.Launch(w.Context(), l)
		wantClass(w, err, providers.Auth)
		wantEqual(w, "the machines made", other.Created(), 0)
	})
}
