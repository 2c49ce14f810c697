package plugin

import (
	"errors"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/trial"
)

func TestARequestThatLSFNeverGotDoesNotLeak(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		kept := w.borrow(2)
		w.request(3)
		w.pass(9*time.Minute, kept...)
		equal(w, "the machines before provHostTimeOut", len(w.cloud.Live()), 5)
		w.pass(4*time.Minute, kept...)
		w.wantLive(kept...)
		equal(w, "the errors", w.errorCodes(), []string{"OrphansEnded"})
	})
}

func TestAHostThatNeverStartsFailsItsRequest(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		w.cloud.Tune(func(k *sim.Knobs) { k.StartDelay = 24 * time.Hour })
		r := w.await(w.request(1)).Requests[0]
		equal(w, "the request", []any{r.Status, r.Machines[0].Result}, []any{scriptproto.CompleteWithError, scriptproto.Fail})
		w.wantLive()
	})
}

func TestAHostThatLSFKnowsIsNeverEnded(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		given := w.borrow(1)
		w.request(1)
		time.Sleep(time.Minute)
		named := scriptproto.Host{ID: scriptproto.Text(w.cloud.Live()[1].ID)}
		w.pass(time.Minute, named)

		w.pass(time.Hour) // LSF has lost its own records
		w.wantLive(given[0], named)
		equal(w, "the first error", w.errorCodes()[0], "HostsForgotten")
	})
}

func TestAnOrphanThatHasAJobIsDrained(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.request(3)
		time.Sleep(time.Minute)
		m := w.cloud.Live()
		busy := scriptproto.Host{ID: scriptproto.Text(m[0].ID)}
		w.lsf.err = errors.New("LSF is down")
		w.pass(time.Hour)
		equal(w, "the machines while LSF cannot be asked", len(w.cloud.Live()), 3)

		w.lsf.err, w.lsf.hosts = nil, []scheduler.Host{
			{Name: m[0].Name, Status: scheduler.OK, Jobs: 1},
			{Name: "idle", InstanceID: m[1].ID, Status: scheduler.OK},
		}
		w.pass(time.Minute)
		equal(w, "the machines that were open", len(w.cloud.Live()), 2)
		w.pass(time.Hour)
		w.wantLive(busy)
		w.lsf.hosts[0].Jobs = 0
		w.pass(2 * time.Minute)
		w.wantLive()
	})
}

func TestHostsThatTheCloudDeniesAndLSFReachesAreNotReported(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		hosts := w.borrow(2)
		w.lsf.err = nil
		for _, h := range hosts {
			w.cloud.Delete(string(h.ID)) // as another account would have it
			w.lsf.hosts = append(w.lsf.hosts, scheduler.Host{Name: h.Name, Status: scheduler.OK, Jobs: 1})
		}
		time.Sleep(2 * sim.GoneFor)
		w.pass(5*time.Minute, hosts...)
		w.lsf.hosts = nil
		equal(w, "the hosts reported once LSF has lost them", len(w.reclaims(hosts...)), 2)
	})
}
