package aws

import (
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func (w *world) offer(members string) providers.Offer {
	w.Helper()
	s := w.snapshot(offersOf(w.template(members)))
	if s.OffersErr != nil || len(s.Offers) > 1 {
		w.Fatalf("the offers are %+v with error %v", s.Offers, s.OffersErr)
	}
	return append(s.Offers, providers.Offer{})[0]
}

func TestQuotaCountsTheWholeAccount(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.SetQuota(templates.OnDemand, 100)
		w.cloud.Create(sim.Request{Pool: templates.Pool{Type: "c5.4xlarge"}, VCPUs: 16, Count: 1})
		w.cloud.Create(sim.Request{Pool: templates.Pool{Type: "g5.xlarge"}, VCPUs: 4, Count: 1})
		w.start(spot, 5)
		quota := providers.Quota{Name: "on-demand standard vCPUs", Left: 84, PerHost: 2}
		wantEqual(w, "the quotas", w.offer(onDemand).Quotas, []providers.Quota{quota})

		w.start(onDemand, 3)
		w.cloud.ResetCounts()
		quota.Left = 78
		wantEqual(w, "the quotas after a launch", w.offer(onDemand).Quotas, []providers.Quota{quota})
		wantEqual(w, "the availability calls", w.cloud.Calls(sim.OpAvailability), 0)

		// A host of two slots takes four vCPUs at the weights of the fleet.
		quota.PerHost = 4
		wantEqual(w, "a weighted template's quotas", w.offer(fileFleet).Quotas, []providers.Quota{quota})
		wantEqual(w, "a reservation's quotas", w.offer(onDemand+`, "capacityReservationId": "cr-1"`).Quotas, nil)
		wantEqual(w, "the quotas of two families", w.offer(`"imageId": "ami-1", "vmType": "m5.large,g5.xlarge"`).Quotas, nil)
	})
}

func TestQuotaFamilies(t *testing.T) {
	for vmType, want := range map[string]string{
		"im4gn.large": "spot standard vCPUs", "inf2.xlarge": "spot Inf vCPUs", "trn1.2xlarge": "spot Trn vCPUs",
		"vt1.3xlarge": "spot G and VT vCPUs", "hpc7g.4xlarge": "", "mac1.metal": "", "": "",
	} {
		wantEqual(t, "the quota of "+vmType, quotaOf(vmType, templates.Spot).name, want)
	}
}

func TestPoolsThatEC2DoesNotSell(t *testing.T) {
	play(t, func(w *world) {
		w.server.PlaceSubnet("subnet-a", 'a')
		w.server.PlaceSubnet("subnet-b", 'b')
		w.cloud.Withdraw(templates.Pool{Location: "eu-west-1b", Type: "c5.large"})
		wantEqual(w, "the pools", w.offer(spotFleet).Unoffered, []templates.Pool{{Location: "subnet-b", Type: "c5.large", Market: templates.Spot}})
		wantEqual(w, "the pools of a type with no spot market", w.offer(`"imageId": "ami-1", "vmType": "hpc7g.4xlarge", "spotPrice": 1`).Unoffered,
			[]templates.Pool{{Type: "hpc7g.4xlarge", Market: templates.Spot}})
	})
}

func TestSpotPrices(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.SetSpotPrice("m5.large", 0.03)
		w.cloud.SetSpotPrice("c5.large", 0.04)
		wantEqual(w, "the spot price", w.offer(spot).Price, new(0.03))
		wantEqual(w, "a fleet's price", w.offer(spotFleet).Price, new(0.04))
		wantEqual(w, "a fleet's lowest", w.offer(spotFleet).LowestSpotPrice, 0.03)
		wantEqual(w, "the on-demand price", w.offer(onDemand).Price, nil)
		wantEqual(w, "a mixed fleet's price", w.offer(mixedFleet).Price, nil)

		w.cloud.SetSpotPrice("m5.large", 0.05)
		time.Sleep(10 * time.Minute)
		wantEqual(w, "the later price", w.offer(spot).Price, new(0.05))
	})
}

func TestADeniedQuotaLeavesTheOtherFigures(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Action: "GetServiceQuota", Class: providers.Auth})
		s := w.snapshot(offersOf(w.template(spot)))
		wantClass(w, s.OffersErr, providers.Auth)
		wantEqual(w, "the offers", s.Offers, []providers.Offer{{TemplateID: "small", Price: new(0.01), LowestSpotPrice: 0.01}})
	})
}

func TestSlowOffersAreThereForTheNextSnapshot(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.Latency = 700 * time.Millisecond })
		if e := w.snapshot(offersOf(w.template(onDemand))).OffersErr; e == nil || !e.Paced {
			w.Errorf("the error is %+v, want one that goes unreported", e)
		}
		time.Sleep(30 * time.Second)
		wantEqual(w, "the quotas known", len(w.offer(onDemand).Quotas), 1)
	})
}

func TestQuotasThatNeverAnswerAreReportedInTheEnd(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Action: "GetServiceQuota", Hang: true})
		q, began := offersOf(w.template(onDemand)), time.Now()
		w.snapshot(q)
		wantEqual(w, "the snapshot's wait", time.Since(began), extrasTimeout)
		time.Sleep(10 * time.Minute)
		if e := wantClass(w, w.snapshot(q).OffersErr, providers.Transient); !strings.Contains(e.Message, "Service Quotas") {
			w.Errorf("the error is %q, want it to name the service", e.Message)
		}
	})
}

func TestAFailureThatNobodyWaitedForIsNotReportedLongAfter(t *testing.T) {
	play(t, func(w *world) {
		mend := w.cloud.Inject(sim.Fault{Action: "GetServiceQuota", Hang: true})
		w.snapshot(offersOf(w.template(onDemand)))
		time.Sleep(2 * fetchTimeout)
		mend()
		time.Sleep(time.Hour)
		wantEqual(w, "the quotas known", len(w.offer(onDemand).Quotas), 1)
	})
}

func TestUnreadableHealthIsLoggedOnceAndFailsNoSnapshot(t *testing.T) {
	play(t, func(w *world) {
		w.start(spot, 1)
		w.cloud.Inject(sim.Fault{Op: sim.OpHealth, Class: providers.Auth})
		for range 3 {
			w.snapshot(providers.Query{})
			time.Sleep(10 * time.Minute)
		}
		for _, what := range []string{"spot notices cannot be read", "status checks cannot be read"} {
			wantEqual(w, "the lines that say "+what, strings.Count(w.logged.String(), what), 1)
		}
	})
}
