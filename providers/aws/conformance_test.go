package aws

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
)

func subject(onDemand, spot string) providertest.Subject {
	return providertest.Subject{
		Notice: spotGrace, RefusesBelowMin: true,
		Connect: func(t testing.TB, cloud *sim.Cloud, network *sim.Network) providertest.Site {
			front := simec2.New(cloud)
			network.Handle(simHost, front)
			s := newSite(t)
			keys := s.simKeys()
			return providertest.Site{
				Settings: s.settings(keys), OnDemand: s.template(onDemand), Spot: s.template(spot),
				Front: front, CredentialFile: keys["AWS_CREDENTIAL_FILE"],
			}
		},
	}
}

func TestConformance(t *testing.T) {
	providertest.Run(t, subject(onDemand, spot))
}

func TestConformanceOfFleets(t *testing.T) {
	providertest.Run(t, subject(spotFleet+`, "onDemandTargetCapacityRatio": 1`, spotFleet))
}

// Beyond a burst of 1,000 instances, EC2 launches 2 a second and terminates 20.
// Its buckets of requests never bind, at 200 or more instances to a call.
func BenchmarkRateLimits(b *testing.B) {
	beyondBurst := func(perSecond time.Duration) func(int) time.Duration {
		return func(hosts int) time.Duration { return time.Duration(max(hosts-1000, 0)) * time.Second / perSecond }
	}
	providertest.Benchmark(b, subject(onDemand, spot), providertest.Floors{
		Launch: beyondBurst(2), Return: beyondBurst(20), Latency: 200 * time.Millisecond,
	})
}
