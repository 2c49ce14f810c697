package google

import (
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const inZoneB = `"imageId": "lsf", "vmType": "n2-standard-4", "zone": "us-central1-b"`

func TestAnUnusedZoneThatIsUnreachableStopsNothing(t *testing.T) {
	for _, zone := range []string{"us-central1-b", "asia-east1-a"} {
		simulate(t, "", func(w *world) {
			w.server.SetUnreachable(zone)
			running := w.start(zonal, 2)
			w.cloud.Delete(running[1].ID)
			w.open()
			s := w.snapshot(providers.Query{
				Expected: providertest.Expect(running), Templates: []*templates.Template{newTemplate(w, w.settings, zonal)},
			})
			if len(s.Instances) != 1 || !slices.Equal(s.Missing, []string{running[1].ID}) || len(s.Warnings) > 0 || s.OffersErr != nil {
				w.Errorf("without %s the snapshot is %+v, want one instance, one missing and no error", zone, s)
			}
			if errs := w.p.Terminate(w.Context(), []providers.Instance{{ID: running[0].ID}}); len(errs) > 0 || len(w.cloud.Live()) > 0 {
				w.Errorf("without %s a return by ID gave %v, and left %d instances", zone, errs, len(w.cloud.Live()))
			}
		})
	}
}

func TestNothingIsKnownOfTheInstancesOfAnUnreachableZone(t *testing.T) {
	simulate(t, "", func(w *world) {
		hidden := w.start(zonal, 2)
		w.server.SetUnreachable("us-central1-a")
		w.open()
		w.start(inZoneB, 1)
		w.start(regional, 1)

		w.cloud.ResetCounts()
		s := w.snapshot(providers.Query{Expected: providertest.Expect(hidden)})
		if len(s.Instances) != 2 || len(s.Missing) > 0 || s.Reached("us-central1-a") || !s.Reached("us-central1-b") || len(s.Warnings) != 1 {
			w.Fatalf("the snapshot is %+v, want the other zones' instances, none missing, and a warning", s)
		}
		w.wantError(s.Warnings[0], providers.Transient, codeUnreached)
		if calls := w.cloud.Calls(sim.OpLookup); calls > 0 {
			w.Errorf("%d look-ups were sent to the zone, want none", calls)
		}

		byID := []providers.Instance{{ID: hidden[0].ID}}
		if s := w.snapshot(providers.Query{Expected: providertest.Expect(byID)}); len(s.Missing) > 0 {
			w.Errorf("%q, of no known zone, is said to be missing", s.Missing)
		}
		if errs := w.p.Terminate(w.Context(), append(byID, hidden[1])); len(errs) != 2 {
			w.Errorf("the returns gave %v, want both to fail", errs)
		}
	})
}

func TestALaunchIntoAnUnreachableZoneIsNotFinished(t *testing.T) {
	for name, c := range map[string]struct{ config, keys string }{
		"zonal": {"", zonal}, "regional": {"", regional}, "one by one": {oneByOne, zonal},
	} {
		simulate(t, c.config, func(w *world) {
			q := providers.Query{Launches: []providers.Launch{w.send(w.request(c.keys, 2))}}
			w.server.SetUnreachable("us-central1-a")
			time.Sleep(2 * providers.VisibilityLag)
			if s := w.snapshot(q); len(s.Finished) > 0 || len(s.Warnings) != 1 {
				w.Errorf("%s: the launch ended as %+v with the warnings %v, want it pending and one", name, s.Finished, s.Warnings)
			}
			w.server.SetUnreachable()
			if ends := w.snapshot(q).Finished; len(ends) != 1 || ends[0].Made != 2 {
				w.Errorf("%s: the launch ended as %+v, want 2 made", name, ends)
			}
		})
	}
}

func TestAnUnreachableZoneLeavesTheOffersOfOthers(t *testing.T) {
	simulate(t, "", func(w *world) {
		w.server.SetUnreachable("us-central1-a")
		s := w.snapshot(providers.Query{Templates: []*templates.Template{newTemplate(w, w.settings, zonal), newTemplate(w, w.settings, inZoneB)}})
		if len(s.Offers) != 1 || s.OffersErr != nil || len(s.Warnings) != 1 {
			w.Errorf("the snapshot is %+v, want the other zone's offer, and a warning", s)
		}
	})
}

func TestFormsOfAnUnreachedScope(t *testing.T) {
	for scope, want := range map[string][]string{
		"zones/us-east1-b": {"us-east1-b"}, "regions/us-east1": {"us-east1"}, "us-east1-b": {"us-east1-b"},
		"projects/p/zones/of-a-new-form": {"of-a-new-form"}, "global": nil,
	} {
		got, err := unreachedPlaces(&computepb.InstanceAggregatedList{Unreachables: []string{scope}})
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s gives %q and %v, want %q", scope, got, err, want)
		}
	}
	s := providers.Snapshot{Unreached: []string{"us-east1"}}
	if s.Reached("us-east1-b") || s.Reached("") || !s.Reached("us-east10-b") {
		t.Error("an unreached region does not stand for its own zones alone")
	}
}
