package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/daemon/server/brokertest"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestReleaseTakesATemplateAProviderOrAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := brokertest.New(t)
		r.Change(func(w *brokertest.World) { w.Jobs = []scheduler.Job{brokertest.Job("7", 1, 64)} })
		r.Make()
		r.Start()
		time.Sleep(time.Minute)
		for name, want := range map[string]string{
			"small": "cloud/small", "cloud": "provider cloud", "7": "jobs of queue normal, slots 64, slots per host 64",
			"8": `"8" is no template, provider or pending job; ` + "`rc view -c holds` lists what is held",
		} {
			done, err := r.Steer(t.Context(), api.Steering{Verb: api.Release, Template: name})
			if err != nil {
				done.Template = err.Error()
			}
			if done.Template != want {
				t.Errorf("%s gave %q, want %q", name, done.Template, want)
			}
		}
	})
}
