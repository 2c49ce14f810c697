package google

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
)

func TestSteadySnapshotCostsPagesOnly(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal+`, "spot": true`, 1001)
		w.cloud.Tune(func(k *sim.Knobs) { k.EndDelay = time.Minute })
		w.p.Terminate(w.Context(), running[:10])
		w.cloud.ResetCounts()
		s := w.snapshot(providers.Query{Expected: providertest.Expect(running[10:])})
		if calls := w.cloud.Calls(sim.OpAny); calls != 3 || len(s.Instances) != 1001 {
			w.Errorf("%d instances took %d calls, want 1001 in 3", len(s.Instances), calls)
		}
	})
}

func TestUnknownProjectProvesNoInstanceGone(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal, 1)
		w.server.Remove(project)
		_, err := w.p.Snapshot(w.Context(), providers.Query{Expected: providertest.Expect(running)})
		w.wantError(err, providers.Auth, codeNotFound)
	})
}

// answer has something between us and Google answer the calls whose path holds part.
func (w *world) answer(part string, status int, body string) {
	network := w.transport
	w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		if !strings.Contains(r.URL.Path, part) {
			return network.RoundTrip(r)
		}
		reply := httptest.NewRecorder()
		reply.Header().Set("Location", "https://"+host+"/elsewhere")
		reply.WriteHeader(status)
		reply.Body.WriteString(body)
		return reply.Result(), nil
	})
	w.open()
}

func TestRepliesThatAreNotGooglesProveNothing(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal, 1)
		w.cloud.Delete(running[0].ID)
		w.answer("/instances/", http.StatusNotFound, "<html>Not here</html>")
		if s := w.snapshot(providers.Query{Expected: providertest.Expect(running)}); len(s.Missing) > 0 {
			w.Errorf("a proxy's 404 made %q missing", s.Missing)
		}
		if errs := w.p.Terminate(w.Context(), running); len(errs) != 1 {
			w.Errorf("a proxy's 404 gave the return the errors %v, want one", errs)
		}
		w.answer("/aggregated/", http.StatusOK, "<html>Please sign in</html>")
		w.wantError(w.snapshotError(), providers.Transient, "")
		w.answer("/aggregated/", http.StatusFound, "")
		w.wantError(w.snapshotError(), providers.Transient, "HTTP302")
	})
}

func TestPreemptionIsToldFromDeletion(t *testing.T) {
	simulate(t, "", func(w *world) {
		running := w.start(zonal+`, "spot": true`, 2)
		w.cloud.Preempt(running[0].ID, 0)
		w.cloud.Delete(running[1].ID)
		s := w.snapshot(providers.Query{Expected: providertest.Expect(running)})
		if len(s.Instances) != 1 || s.Instances[0].ID != running[0].ID || s.Instances[0].State != providers.Gone ||
			len(s.Missing) != 1 || s.Missing[0] != running[1].ID {
			w.Fatalf("the snapshot is %+v, want the first gone and the second missing", s)
		}
		w.wantError(s.Instances[0].Fault, providers.Reclaimed, "compute.instances.preempted")
	})
}

func TestPublicAddress(t *testing.T) {
	simulate(t, "", func(w *world) {
		if got := w.start(zonal+`, "privateNetworkOnlyFlag": false`, 1)[0].PublicAddress; got != "198.18.0.1" {
			w.Errorf("the public address is %q, want 198.18.0.1", got)
		}
	})
}

func TestNotice(t *testing.T) {
	now := time.Date(2026, 1, 5, 18, 0, 0, 0, time.UTC)
	for members, want := range map[string]time.Time{
		`"status": "RUNNING"`: {},
		`"resourceStatus": {"scheduling": {"terminationTimestamp": "2026-01-05T12:00:00.000-08:00"}}`: {},
		`"resourceStatus": {"scheduling": {"terminationTimestamp": "2026-01-05T10:09:00.000-08:00"}}`: now.Add(9 * time.Minute),
		`"status": "PENDING_STOP", "resourceStatus": {"shutdownDetails":
			{"requestTimestamp": "2026-01-05T17:59:00Z", "maxDuration": {"seconds": 300}}}`: now.Add(4 * time.Minute),
	} {
		if got := reclaimAt(message(t, &computepb.Instance{}, members), now); !got.Equal(want) {
			t.Errorf("%s is reclaimed at %s, want %s", members, got, want)
		}
	}
}

func TestConsoleGivesTheEnd(t *testing.T) {
	simulate(t, "", func(w *world) {
		instance := w.start(zonal, 1)[0]
		w.cloud.SetConsole(instance.ID, strings.Repeat(".", 1<<20)+"kernel panic")
		got, err := w.p.Console(w.Context(), instance)
		if err != nil || len(got) != consoleBytes || !strings.HasSuffix(got, "kernel panic") {
			w.Errorf("the console has %d bytes and the error %v, want its last %d", len(got), err, consoleBytes)
		}
	})
}
