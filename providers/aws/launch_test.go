package aws

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestEveryKeyReachesEC2(t *testing.T) {
	const machine = onDemand + `, "keyName": "admin", "securityGroupIds": ["sg-1", "sg-2"], "ebsOptimized": "true",
		"placementGroupName": "close", "tenancy": "dedicated", `
	for members, change := range map[string]func(*simec2.Launch){
		`"instanceProfile": "node"`:              func(l *simec2.Launch) { l.Profile = "node" },
		`"instanceProfile": "arn:node"`:          func(l *simec2.Launch) { l.Profile = "arn:node" },
		`"interfaceType": "EFA"`:                 func(l *simec2.Launch) { l.EFACards = 1 },
		`"interfaceType": "efa", "efaCount": 4`:  func(l *simec2.Launch) { l.EFACards = 4 },
		`"capacityReservationId": "cr-1"`:        func(l *simec2.Launch) { l.Reservation = "cr-1" },
		`"capacityReservationGroupArn": "arn:g"`: func(l *simec2.Launch) { l.Reservation = "arn:g" },
		`"spotPrice": "0.25"`:                    func(l *simec2.Launch) { l.Spot, l.MaxPrice = true, "0.25" },
	} {
		want := simec2.Launch{
			Image: "ami-1", Type: "m5.large", Subnet: "subnet-a", Zone: "eu-west-1a", KeyName: "admin", EBSOptimized: true,
			SecurityGroups: []string{"sg-1", "sg-2"}, PlacementGroup: "close", Tenancy: "dedicated", OnShutdown: "terminate",
		}
		change(&want)
		asFleet := `, "fleetRole": "arn:role"`
		if !want.Spot {
			asFleet += `, "onDemandTargetCapacityRatio": 1`
		}
		for _, members := range []string{members, members + asFleet} {
			play(t, func(w *world) { wantEqual(w, members, w.madeFrom(w.start(machine+members, 1)[0]), want) })
		}
	}
}

func TestKeysOverrideALaunchTemplate(t *testing.T) {
	play(t, func(w *world) {
		w.server.AddLaunchTemplate("lt-1", simec2.Launch{Image: "ami-lt", Type: "c5.large", KeyName: "lt", UserData: "its own", Protected: true})
		got := w.madeFrom(w.start(`"launchTemplateId": "lt-1", "keyName": "ours", "subnetId": "subnet-a"`, 1)[0])
		wantEqual(w, "the launch", got, simec2.Launch{
			Image: "ami-lt", Type: "c5.large", Subnet: "subnet-a", Zone: "eu-west-1a", KeyName: "ours", UserData: "its own", OnShutdown: "terminate",
		})
	})
}

func TestTagsAreSetByTheLaunchItself(t *testing.T) {
	play(t, func(w *world) {
		l := w.request(w.template(onDemand), 1)
		l.Template.Tags = []templates.Pair{{Key: "Name", Value: "exec host"}}
		l.Ownership.Account, l.Ownership.Template = "R&D", strings.Repeat("é", 100)
		w.launch(l)
		tags := w.cloud.Live()[0].Tags
		wantEqual(w, "Name and RC_ACCOUNT", []string{tags["Name"], tags["RC_ACCOUNT"]}, []string{"exec host", "R&D"})
		wantEqual(w, "the ownership", w.snapshot(providers.Query{}).Instances[0].Ownership, l.Ownership)
	})
}

func TestVolumesThatTheImageKeepsGoWithTheInstance(t *testing.T) {
	for _, members := range []string{onDemand, spotFleet} {
		play(t, func(w *world) {
			w.server.KeepVolumes("ami-1", "/dev/xvda", "/dev/sdb")
			wantEqual(w, "the failures", w.Terminate(w.Context(), w.start(members, 2)), nil)
			wantEqual(w, "the leftovers", w.cloud.Leftovers(), nil)
		})
	}
}

func TestALaunchGoesOnWithoutPermissionToReadTheImage(t *testing.T) {
	play(t, func(w *world) {
		w.cloud.Inject(sim.Fault{Action: "DescribeImages", Class: providers.Auth})
		w.start(onDemand, 1)
		if !strings.Contains(w.logged.String(), "ec2:DescribeImages") {
			w.Errorf("the log is %q, want it to name the permission", &w.logged)
		}
	})
}

func TestPermissionToReadTheImageTakesEffectAtTheNextLaunch(t *testing.T) {
	play(t, func(w *world) {
		w.server.KeepVolumes("ami-1", "/dev/xvda")
		allow := w.cloud.Inject(sim.Fault{Action: "DescribeImages", Class: providers.Auth})
		w.start(onDemand, 1)
		w.start(onDemand, 1)
		wantEqual(w, "the warnings", strings.Count(w.logged.String(), "ec2:DescribeImages"), 1)

		allow()
		wantEqual(w, "the failures", w.Terminate(w.Context(), w.start(onDemand, 1)), nil)
		wantEqual(w, "the leftovers", w.cloud.Leftovers(), nil)
	})
}

func TestAReplyThatIsNotEC2sProvesNothing(t *testing.T) {
	for _, page := range []string{"", "<html><body>Please sign in</body></html>"} {
		play(t, func(w *world) {
			running := w.start(onDemand, 1)
			w.start(spotFleet, 1)
			w.network.Handle(simHost, http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, page) }))
			w.snapshotError(providers.Transient)
			wantEqual(w, "the failures of a return", len(w.Terminate(w.Context(), running)), 1)
			for _, members := range []string{onDemand, spotFleet} {
				_, err := w.Launch(w.Context(), w.request(w.template(members), 1))
				wantClass(w, err, providers.Transient)
			}
		})
	}
}

func TestErrorsQuoteNoRequest(t *testing.T) {
	e := refusal("SignatureDoesNotMatch", "The canonical string was x-amz-security-token:"+secret, http.StatusForbidden)
	if e.Class != providers.Auth || strings.Contains(e.Error(), secret) {
		t.Errorf("the error is %q, of class %s", e, e.Class)
	}
}

// launchThousand spends the whole burst of instances.
func (w *world) launchThousand() {
	w.cloud.Tune(func(k *sim.Knobs) { k.RateLimits = true })
	var wg sync.WaitGroup
	size := w.Traits().MaxLaunch
	for range 1000 / size {
		l := w.request(w.template(onDemand), size)
		wg.Go(func() {
			if _, err := w.Launch(w.Context(), l); err != nil {
				w.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestAThousandHostsTakeFiveCallsAndAPageToList(t *testing.T) {
	play(t, func(w *world) {
		began := time.Now()
		w.launchThousand()
		wantEqual(w, "the wait", time.Since(began), 0)
		wantEqual(w, "the launch calls", w.cloud.Calls(sim.OpLaunch), 5)

		listed := w.snapshot(providers.Query{}).Instances
		w.cloud.ResetCounts()
		wantEqual(w, "the instances", len(w.snapshot(providers.Query{Expected: providertest.Expect(listed)}).Instances), 1000)
		wantEqual(w, "the calls of a steady snapshot", w.cloud.Calls(sim.OpAny), 1)
	})
}

func TestAShortWaitIsInlineAndALongOneHandedBack(t *testing.T) {
	play(t, func(w *world) {
		w.launchThousand()
		began := time.Now()
		w.start(onDemand, 20)
		wantEqual(w, "the wait for 20 hosts", time.Since(began), 10*time.Second+paceMargin)

		began = time.Now()
		l := w.request(w.template(onDemand), 200)
		_, err := w.Launch(w.Context(), l)
		e := wantClass(w, err, providers.Throttle)
		if !e.Paced || time.Since(began) > 0 {
			w.Fatalf("after %s the error is %+v, want a paced one at once", time.Since(began), e)
		}
		time.Sleep(e.RetryAfter)
		w.launch(l)
		wantEqual(w, "the wait for 200 hosts", time.Since(began).Round(time.Second), 100*time.Second)
		wantEqual(w, "the throttled calls", w.cloud.Throttled(sim.OpAny), 0)
	})
}

func TestSoldOutPoolsDoNotHoldUpTheNext(t *testing.T) {
	sixth := func(w *world) error {
		w.cloud.Tune(func(k *sim.Knobs) { k.RateLimits = true })
		w.cloud.SellOut(templates.Pool{Market: templates.Spot})
		for range 5 {
			_, err := w.Launch(w.Context(), w.request(w.template(spot), 200))
			wantClass(w, err, providers.Capacity)
		}
		_, err := w.Launch(w.Context(), w.request(w.template(onDemand), 200))
		return err
	}
	play(t, func(w *world) {
		if err := sixth(w); err != nil {
			w.Error(err)
		}
	})
	play(t, func(w *world) {
		w.server.ChargeUnfilled()
		if wantClass(w, sixth(w), providers.Throttle).Paced {
			w.Error("EC2's own throttle is marked as paced")
		}
	})
}

func TestALocationThatTheBrokerFilledInIsUsed(t *testing.T) {
	const anywhere = `"imageId": "ami-1", "vmType": "m5.large"`
	for _, members := range []string{anywhere, anywhere + `, "fleetRole": "arn:role"`} {
		for _, location := range []string{"eu-west-1c", "subnet-c"} {
			play(t, func(w *world) {
				w.server.PlaceSubnet("subnet-c", 'c')
				l := w.request(w.template(members), 1)
				l.Pools = []templates.Pool{{Location: location, Type: "m5.large", Market: l.Pools[0].Market}}
				wantEqual(w, "the zone of a launch in "+location, w.launch(l).Instances[0].Zone, "eu-west-1c")
			})
		}
	}
}
