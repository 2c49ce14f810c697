package aws

import (
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	twoSubnets = `"imageId": "ami-1", "vmType": "m5.large", "subnetId": "subnet-a,subnet-b"`
	codeNoRole = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
)

// blame is what an error tells the broker.
type blame struct {
	Class providers.Class
	Code  string
	Pool  templates.Pool
	Own   bool
}

func blameOf(e *providers.Error) blame { return blame{e.Class, e.Code, e.Pool, e.Own} }

// blames makes a launch, and gives all its errors.
func (w *world) blames(l providers.Launch) (list []blame) {
	launched, err := w.Launch(w.Context(), l)
	if err != nil {
		list = append(list, blameOf(providers.AsError(err)))
	}
	for _, e := range launched.Errors {
		list = append(list, blameOf(e))
	}
	return list
}

func m5(subnet string, market templates.Market) templates.Pool {
	return templates.Pool{Location: subnet, Type: "m5.large", Market: market}
}

func TestScopeOfALaunchsError(t *testing.T) {
	const soldOut = "InsufficientInstanceCapacity"
	first, firstSubnet := m5("subnet-a", templates.OnDemand), templates.Pool{Location: "subnet-a"}
	sellOut := func(w *world) { w.cloud.SellOut(templates.Pool{}) }
	fail := func(class providers.Class, code string) func(*world) {
		return func(w *world) { w.cloud.Inject(sim.Fault{Pool: firstSubnet, Class: class, Code: code}) }
	}
	for name, c := range map[string]struct {
		members string
		arrange func(*world)
		want    blame
	}{
		"sold out":    {twoSubnets, sellOut, blame{providers.Capacity, soldOut, first, false}},
		"full subnet": {twoSubnets, func(w *world) { w.cloud.FillSubnet("subnet-a") }, blame{providers.Capacity, codeSubnetFull, firstSubnet, false}},
		"spot quota": {
			spot, func(w *world) { w.cloud.SetQuota(templates.Spot, 0) },
			blame{providers.OverQuota, "MaxSpotInstanceCountExceeded", m5("", templates.Spot), false},
		},
		"quota met in a placement group": {
			twoSubnets + `, "placementGroupName": "close"`, func(w *world) { w.cloud.SetQuota(templates.OnDemand, 0) },
			blame{providers.OverQuota, "VcpuLimitExceeded", m5("", templates.OnDemand), false},
		},

		"low bid": {
			twoSubnets + `, "spotPrice": 0.5`, func(w *world) { w.cloud.SetSpotPrice("m5.large", 1) },
			blame{providers.Capacity, "SpotMaxPriceTooLow", m5("subnet-a", templates.Spot), true},
		},
		"full reservation": {
			twoSubnets + `, "capacityReservationId": "cr-1"`, func(w *world) { w.cloud.SetReservation("cr-1", 0) },
			blame{providers.Capacity, "ReservationCapacityExceeded", first, true},
		},
		"placement group":   {twoSubnets + `, "placementGroupName": "close"`, sellOut, blame{providers.Capacity, soldOut, first, true}},
		"dedicated tenancy": {twoSubnets + `, "tenancy": "dedicated"`, sellOut, blame{providers.Capacity, soldOut, first, true}},
		"spot launch template": {
			twoSubnets + `, "launchTemplateId": "lt-1"`,
			func(w *world) {
				w.server.AddLaunchTemplate("lt-1", simec2.Launch{Spot: true})
				w.cloud.SellOut(templates.Pool{Market: templates.Spot})
			},
			blame{providers.Capacity, soldOut, m5("subnet-a", ""), true},
		},
		"quota of a launch template's market": {
			twoSubnets + `, "launchTemplateId": "lt-1"`, fail(providers.OverQuota, "MaxSpotInstanceCountExceeded"),
			blame{providers.OverQuota, "MaxSpotInstanceCountExceeded", m5("", ""), true},
		},
		"quota of volumes": {
			twoSubnets, fail(providers.OverQuota, "VolumeLimitExceeded"),
			blame{providers.OverQuota, "VolumeLimitExceeded", m5("", templates.OnDemand), true},
		},

		"5xx":        {twoSubnets, fail(providers.Transient, ""), blame{providers.Transient, "InternalError", first, false}},
		"permission": {twoSubnets, fail(providers.Auth, ""), blame{providers.Auth, "UnauthorizedOperation", first, false}},
		"opt-in":     {twoSubnets, fail(providers.Auth, "OptInRequired"), blame{providers.Auth, "OptInRequired", first, false}},
		"no role":    {spot, fail(providers.Auth, codeNoRole), blame{providers.Auth, codeNoRole, templates.Pool{Market: templates.Spot}, false}},
		"bad subnet": {twoSubnets, func(w *world) { w.server.Remove("subnet-a") }, blame{providers.BadTemplate, "InvalidSubnetID.NotFound", firstSubnet, false}},
		"bad image":  {twoSubnets, func(w *world) { w.server.Remove("ami-1") }, blame{providers.BadTemplate, "InvalidAMIID.NotFound", first, false}},
	} {
		play(t, func(w *world) {
			c.arrange(w)
			wantEqual(w, name, w.blames(w.request(w.template(c.members), 1)), []blame{c.want})
			wantEqual(w, name+": the launch calls", w.cloud.Calls(sim.OpLaunch), 1)
		})
	}
}

func TestAFleetBlamesOnlyThePoolsThatFailed(t *testing.T) {
	const fleet = twoSubnets + `, "fleetRole": "arn:role", "spotPrice": 0.5`
	a, b := m5("subnet-a", templates.Spot), m5("subnet-b", templates.Spot)
	for name, c := range map[string]struct {
		arrange func(*world)
		want    []blame
	}{
		"5xx in one subnet": {
			func(w *world) { w.cloud.Inject(sim.Fault{Pool: a, Class: providers.Transient}) },
			[]blame{{providers.Transient, "InternalError", a, false}},
		},
		"5xx of the call": {
			func(w *world) { w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Transient}) },
			[]blame{{providers.Transient, "InternalError", m5("", templates.Spot), false}},
		},
		"denial of the call": {
			func(w *world) { w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Auth}) },
			[]blame{{providers.Auth, "UnauthorizedOperation", a, false}, {providers.Auth, "UnauthorizedOperation", b, false}},
		},
		"a bad subnet that fails the call": {
			func(w *world) { w.server.Remove("subnet-b") },
			[]blame{{providers.BadTemplate, "InvalidSubnetID.NotFound", templates.Pool{Location: "subnet-b"}, false}},
		},
		"low bid": {
			func(w *world) { w.cloud.SetSpotPrice("m5.large", 1) },
			[]blame{{providers.Capacity, "SpotMaxPriceTooLow", a, true}, {providers.Capacity, "SpotMaxPriceTooLow", b, true}},
		},
	} {
		play(t, func(w *world) {
			c.arrange(w)
			wantEqual(w, name, w.blames(w.request(w.template(fleet), 1)), c.want)
		})
	}
}

func TestARefusalOfOneMarketLeavesAFleetItsOtherShare(t *testing.T) {
	for refused, want := range map[templates.Market]int{templates.OnDemand: 93, templates.Spot: 7} {
		play(t, func(w *world) {
			w.cloud.Inject(sim.Fault{Pool: templates.Pool{Market: refused}, Class: providers.Auth})
			launched, err := w.Launch(w.Context(), w.request(w.template(mixedFleet), 100))
			wantEqual(w, "the pool", wantClass(w, err, providers.Auth).Pool, m5("subnet-a", refused))
			wantEqual(w, "the instances", len(launched.Instances), want)
		})
	}
}

// An instance that has ended is listed without its subnet.
func TestScopeOfALateShortage(t *testing.T) {
	const code = "Server.InsufficientInstanceCapacity"
	first := m5("subnet-a", templates.OnDemand)
	for name, c := range map[string]struct {
		members  string
		expected bool
		want     blame
	}{
		"plain":             {twoSubnets, true, blame{providers.Capacity, code, first, false}},
		"subnet unknown":    {twoSubnets, false, blame{providers.Capacity, code, templates.Pool{}, false}},
		"placement group":   {twoSubnets + `, "placementGroupName": "close"`, true, blame{providers.Capacity, code, first, true}},
		"dedicated tenancy": {twoSubnets + `, "tenancy": "dedicated"`, true, blame{providers.Capacity, code, first, true}},
	} {
		play(t, func(w *world) {
			w.cloud.Tune(func(k *sim.Knobs) { k.StartDelay = time.Second })
			w.cloud.DieWhileStarting(1, sim.SoldOut)
			made := w.start(c.members, 1)
			time.Sleep(time.Minute)
			var q providers.Query
			if c.expected {
				q.Expected = providertest.Expect(made)
			}
			wantEqual(w, name, blameOf(w.snapshot(q).Instances[0].Fault), c.want)
		})
	}
}

func TestARefusalOfWhatIsAskedForKeepsTheKeys(t *testing.T) {
	play(t, func(w *world) {
		w.write("printed", ini(simec2.AccessKeyID))
		runs := w.useScript()
		for _, code := range []string{codeNoRole, "OptInRequired", "UnauthorizedOperation"} {
			w.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Auth, Code: code, Times: 1})
			w.blames(w.request(w.template(spot), 1))
		}
		w.start(onDemand, 1)
		wantEqual(w, "the runs of the credentials script", runs(), 1)
	})
	if e := refusal("AuthFailure", "Not authorized for images: [ami-1]", 400); !denied(e) {
		t.Errorf("%q is taken for a refusal of the keys", e)
	}
}

func TestTheSecondSubnetServesWhenTheFirstIsLeftOut(t *testing.T) {
	for _, class := range []providers.Class{providers.Transient, providers.Auth, providers.BadTemplate, providers.Capacity} {
		play(t, func(w *world) {
			w.cloud.Inject(sim.Fault{Pool: templates.Pool{Location: "subnet-a"}, Class: class})
			l := w.request(w.template(twoSubnets), 1)
			blamed := w.blames(l)[0].Pool
			l = w.request(l.Template, 1)
			l.Pools = slices.DeleteFunc(slices.Clone(l.Pools), blamed.Covers)
			if len(l.Pools) == 0 {
				w.Fatalf("an error of class %s blames %q, which leaves no pool", class, blamed)
			}
			wantEqual(w, "the instances", byPool(w.launch(l).Instances), map[string]int{"on-demand m5.large in subnet-b": 1})
		})
	}
}
