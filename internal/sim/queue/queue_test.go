package queue

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
)

func TestMachinesJoinAndVanish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, q := sim.NewCloud(sim.Knobs{StartDelay: 20 * time.Second}), New(Options{})
		defer cloud.Close()
		q.Attach(cloud, func(m sim.Machine) time.Duration {
			if m.Name == "broken" {
				return Never
			}
			return time.Minute
		})
		machines, _ := cloud.Create(sim.Request{Names: []string{"good", "late", "broken", "cut short"}})
		id := map[string]string{}
		for _, m := range machines {
			id[m.Name] = m.ID
		}
		act := func(verb scheduler.Verb, names ...string) {
			for _, name := range names {
				h := target(id[name], 1)
				h.Name = name
				if err := q.Act(t.Context(), verb, []scheduler.Target{h}); err != nil {
					t.Fatal(err)
				}
			}
		}
		after := func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			o, _ := q.Observe(t.Context())
			var got []string
			for _, h := range o.Hosts {
				got = append(got, h.Name+" "+string(h.Status))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("the hosts are %q, want %q", got, want)
			}
		}
		if err := q.Submit(Job{Job: scheduler.Job{ID: "a", Count: 2}, RunTime: time.Hour}); err != nil {
			t.Fatal(err)
		}

		act(scheduler.Admit, "good", "broken", "cut short")
		after(79 * time.Second)
		cloud.Terminate(id["cut short"])
		after(time.Second, "good ok")
		act(scheduler.Admit, "late", "good")
		after(time.Minute, "good ok", "late ok")
		cloud.Terminate(id["good"])
		after(0, "good unavailable", "late ok")
		act(scheduler.Requeue, "good")
		act(scheduler.Remove, "good")
		act(scheduler.Admit, "good")
		after(2*time.Hour, "late ok")
		if got, want := q.Counts(), (Counts{Submitted: 2, Finished: 2, Requeued: 1, Lost: 1}); got != want {
			t.Errorf("the counts are %+v, want %+v", got, want)
		}
	})
}

func TestEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	q := New(Options{})
	if _, err := q.Observe(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Observe gave %v", err)
	}
	if err := q.Act(ctx, scheduler.Close, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Act gave %v", err)
	}
}
