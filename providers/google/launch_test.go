package google

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func (w *world) launchError(l providers.Launch) error {
	_, err := w.p.Launch(w.Context(), l)
	return err
}

func TestRegionalLaunchSpreadsUnlessItMustNot(t *testing.T) {
	for _, test := range []struct {
		name, keys string
		oneZone    bool
		want       map[string]int
	}{
		{"free", regional, false, map[string]int{"us-central1-b": 3, "us-central1-c": 2}},
		{"one job", regional, true, map[string]int{"us-central1-b": 3}},
		{"placement policy", regional + `, "placementPolicy": "compact"`, false, map[string]int{"us-central1-b": 3}},
	} {
		t.Run(test.name, func(t *testing.T) {
			simulate(t, "", func(w *world) {
				for zone, n := range map[string]int{"us-central1-a": 0, "us-central1-b": 3, "us-central1-c": 2} {
					w.cloud.SetCapacity(templates.Pool{Location: zone}, n)
				}
				l := w.request(test.keys, 5)
				l.OneZone = test.oneZone
				instances, end := w.finish(l)
				got := map[string]int{}
				for _, i := range instances {
					got[i.Zone]++
				}
				if !maps.Equal(got, test.want) || end.Made != len(instances) {
					w.Errorf("the instances are in %v and %d are said to be made, want %v", got, end.Made, test.want)
				}
			})
		})
	}
}

func TestRollbackLeavesNothingAndGivesTheCause(t *testing.T) {
	simulate(t, "", func(w *world) {
		w.cloud.DieWhileStarting(1, sim.SoldOut)
		l := w.request(zonal, 4)
		l.Min = 4
		instances, end := w.finish(l)
		if len(instances) > 0 || end.Made != 0 || len(end.Errors) != 1 || w.cloud.Created() != 4 {
			w.Fatalf("of %d instances %d are left, and the launch ended as %+v; want 4 made and undone, for one cause", w.cloud.Created(), len(instances), end)
		}
		w.wantError(end.Errors[0], providers.Capacity, "ZONE_RESOURCE_POOL_EXHAUSTED")
	})
}

// A shortage holds other templates only if they would surely meet it too.
func TestScopeOfAShortage(t *testing.T) {
	for keys, want := range map[string]templates.Pool{
		zonal:                    {Location: "us-central1-a", Type: "n2-standard-4", Market: templates.OnDemand},
		zonal + `, "spot": true`: {Location: "us-central1-a", Type: "n2-standard-4", Market: templates.Spot},
		regional:                 {},
		fromBase:                 {},
		zonal + `, "gpuType": "nvidia-l4", "gpuNumber": 1`: {},
	} {
		simulate(t, "", func(w *world) {
			w.cloud.SellOut(templates.Pool{})
			if got := w.wantError(w.launchError(w.request(keys, 1)), providers.Capacity, "insufficientCapacity").Pool; got != want {
				w.Errorf("%s is sold out in %q, want %q", keys, got, want)
			}
		})
	}
	simulate(t, "", func(w *world) {
		w.cloud.FillSubnet("")
		_, end := w.finish(w.request(zonal, 1))
		if got := w.wantError(end.Errors[0], providers.Capacity, codeSubnetFull).Pool; got != (templates.Pool{}) {
			w.Errorf("a full subnet holds %q, want this template alone", got)
		}
	})
}

func TestFaultsOfOneTemplateDoNotHoldTheProvider(t *testing.T) {
	simulate(t, "", func(w *world) {
		without := func(permission string) {
			w.server.SetRole(slices.DeleteFunc(slices.Clone(Permissions), func(p string) bool { return p == permission }))
		}
		without("compute.subnetworks.useExternalIp")
		w.wantError(w.launchError(w.request(zonal+`, "privateNetworkOnlyFlag": false`, 1)), providers.BadTemplate, "forbidden")
		without("compute.instances.create")
		w.wantError(w.launchError(w.request(zonal, 1)), providers.Auth, "forbidden")

		without("")
		w.server.Remove(project + "/global/images/lsf")
		w.wantError(w.launchError(w.request(zonal, 1)), providers.BadTemplate, codeNotFound)
		w.server.Remove(project + "/global/instanceTemplates/base")
		w.wantError(w.launchError(w.request(fromBase, 1)), providers.BadTemplate, codeNotFound)
	})
}

func TestNamesGuardARepeatAfterItsRequestIDIsForgotten(t *testing.T) {
	for _, config := range []string{"", oneByOne} {
		simulate(t, config, func(w *world) {
			l := w.request(zonal, 3)
			w.fulfil(l)
			time.Sleep(24 * time.Hour)
			w.open()
			l = w.send(l)
			time.Sleep(providers.VisibilityLag + time.Second)
			s := w.snapshot(providers.Query{Launches: []providers.Launch{l}})
			if w.cloud.Created() != 3 || len(s.Finished) != 1 || len(s.Finished[0].Errors) > 0 {
				w.Errorf("%d instances were made and the launch ended as %+v, want 3 and no error", w.cloud.Created(), s.Finished)
			}
		})
	}
}

func TestLaunchWhoseOperationCannotBeReadEndsAtLast(t *testing.T) {
	simulate(t, "", func(w *world) {
		w.cloud.Inject(sim.Fault{Op: sim.OpPoll, Class: providers.Auth})
		q := providers.Query{Launches: []providers.Launch{w.send(w.request(zonal, 2))}}
		if early := w.snapshot(q).Finished; len(early) > 0 {
			w.Errorf("the launch ended at once, as %+v", early)
		}
		time.Sleep(providers.VisibilityLag + time.Second)
		ends := w.snapshot(q).Finished
		if len(ends) != 1 || ends[0].Made != 2 {
			w.Fatalf("the launch ended as %+v, want 2 made", ends)
		}
		w.wantError(ends[0].Errors[0], providers.Auth, "forbidden")
	})
}

func TestBadTemplateCostsOneSingleInsert(t *testing.T) {
	simulate(t, oneByOne, func(w *world) {
		w.server.Remove(project + "/global/images/lsf")
		w.wantError(w.launchError(w.request(zonal, 100)), providers.BadTemplate, codeNotFound)
		if calls := w.cloud.Calls(sim.OpLaunch); calls != 1 {
			w.Errorf("the launch took %d calls, want 1", calls)
		}
	})
}

func TestReturnSparesAnInstanceThatTookTheName(t *testing.T) {
	simulate(t, "", func(w *world) {
		l := w.request(zonal, 1)
		first := w.fulfil(l)
		w.cloud.Delete(first[0].ID)
		time.Sleep(24 * time.Hour)
		second := w.fulfil(l)
		if first[0].Ref != second[0].Ref {
			w.Fatalf("the instances are %s and %s, want one name", first[0].Ref, second[0].Ref)
		}
		if errs := w.p.Terminate(w.Context(), first); len(errs) > 0 || len(w.cloud.Live()) != 1 {
			w.Errorf("the return gave %v and left %d instances, want the second left", errs, len(w.cloud.Live()))
		}
		if s := w.snapshot(providers.Query{Expected: providertest.Expect(first)}); !slices.Equal(s.Missing, []string{first[0].ID}) {
			w.Errorf("the missing instances are %q, want the first", s.Missing)
		}
	})
}

func TestReturnByIDAlone(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal, 2)
		errs := w.p.Terminate(w.Context(), []providers.Instance{{ID: running[0].ID}, {ID: "12345"}, {ID: "i-0abc"}, {}})
		if live := w.cloud.Live(); len(errs) > 0 || len(live) != 1 || live[0].ID != running[1].ID {
			w.Errorf("the return gave %v and left %d instances, want the second alone left", errs, len(live))
		}
	})
}
