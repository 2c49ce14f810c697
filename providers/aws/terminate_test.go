package aws

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/sim"
	simec2 "github.com/ebroker-project/ebroker/internal/sim/ec2"
	"github.com/ebroker-project/ebroker/providers"
)

func TestAProtectedInstanceSparesNoOther(t *testing.T) {
	play(t, func(w *world) {
		running := w.start(onDemand, 5)
		protected := running[2].ID
		w.cloud.Update(protected, func(m *sim.Machine) { m.Payload = simec2.Launch{Protected: true} })
		errs := w.Terminate(w.Context(), append(running, providers.Instance{}, providers.Instance{ID: "no-such"}))
		if len(errs) != 1 || errs[0].InstanceID != protected {
			w.Errorf("the failures are %+v, want one for %s", errs, protected)
		}
		wantEqual(w, "the instances left", len(w.cloud.Live()), 1)
	})
}

func TestManyDeniedInstancesSpareNoOther(t *testing.T) {
	play(t, func(w *world) {
		running := w.start(onDemand, 40)
		for _, i := range running[:20] {
			w.cloud.Inject(sim.Fault{Instance: i.ID, Class: providers.Auth})
		}
		errs := w.Terminate(w.Context(), running)
		wantEqual(w, "the failures", len(errs), 20)
		for _, e := range errs {
			if e.Class != providers.Auth || !strings.Contains(e.Message, e.InstanceID) {
				w.Errorf("the error of %s is %q, of class %s; want a denial that names it", e.InstanceID, e, e.Class)
			}
		}
		wantEqual(w, "the instances left", len(w.cloud.Live()), 20)
	})
}

func TestSift(t *testing.T) {
	var ids []string
	for n := range 64 {
		ids = append(ids, fmt.Sprintf("i-%d", n))
	}
	const maxDenials = 8
	const byARN = "not authorized on resource arn:aws:ec2:eu-west-1:1:instance/"
	for name, c := range map[string]struct {
		bad   []string
		code  string
		text  func(id string) string
		calls int
	}{
		"named":           {[]string{"i-1", "i-40"}, codeUnknownID, func(id string) string { return "'" + id + "' does not exist" }, 3},
		"unnamed":         {[]string{"i-40"}, codeUnknownID, func(string) string { return "not found" }, 13},
		"denied for one":  {[]string{"i-40"}, "UnauthorizedOperation", func(id string) string { return byARN + id }, 2},
		"denied unnamed":  {[]string{"i-40"}, "UnauthorizedOperation", func(string) string { return "not authorized" }, 13},
		"denied for each": {ids, "UnauthorizedOperation", func(id string) string { return byARN + id }, maxDenials + 1},
		"failed whole":    {ids, "InternalError", func(string) string { return "" }, 1},
	} {
		var calls, done int
		var refused []string
		for _, e := range callSkippingBadIDs(ids, maxDenials, func(batch []string) error {
			calls++
			if n := slices.IndexFunc(batch, func(id string) bool { return slices.Contains(c.bad, id) }); n >= 0 {
				return refusal(c.code, c.text(batch[n]), http.StatusBadRequest)
			}
			done += len(batch)
			return nil
		}) {
			refused = append(refused, e.InstanceID)
		}
		wantEqual(t, name+": the IDs refused", refused, c.bad)
		wantEqual(t, name+": the IDs done", done, len(ids)-len(c.bad))
		wantEqual(t, name+": the calls", calls, c.calls)
	}
}
