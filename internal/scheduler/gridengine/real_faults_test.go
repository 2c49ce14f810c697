package gridengine

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/lab"
)

func TestRealGridEngineGivesItsReasons(t *testing.T) {
	t.Parallel()
	c, cfg := newCell(t), site()
	c.addQueue("cloud.q", "prolog /bin/false")
	c.load("-Msconf", c.Head.Run("qconf", "-ssconf"), "schedd_job_info true")
	a := c.tended(cfg)
	act(t, a, scheduler.Admit, target(0, cfg.Templates[0], 0))
	c.OnBoot(func(h *lab.Host, _ sim.Machine) error {
		h.Env = append(h.Env, cellEnv...)
		return nil
	})
	c.Cloud.Create(sim.Request{Count: 1, UserData: "#!/bin/sh\nmkdir -p /run/gridengine/execd\nsge_execd\n"})
	large := c.submit("-l mem_req=20G", "true")
	c.Wait("the job has a reason", func() bool {
		j := jobNumbered(t, observe(t, a), large)
		return j.User == "root" && strings.Contains(j.Reason, "because it offers only")
	})

	small := c.submit("", "true")
	c.Wait("the host is closed", func() bool { return observe(t, a).Hosts[0].Status == scheduler.Closed })
	o := observe(t, a)
	if want := "cloud.q is in error (E): queue cloud.q marked QERROR as result of job " + small; !strings.HasPrefix(o.Hosts[0].Reason, want) {
		t.Errorf("the host is %+v, want the reason %q", o.Hosts[0], want)
	}
	expect(t, "what blocks the job", jobNumbered(t, o, small).Blocked, "")

	c.Head.Run("qdel", small)
	c.Head.Run("qconf", "-mattr", "queue", "load_thresholds", "mem_free=100T", "cloud.q")
	c.Head.Run("qmod", "-cq", "cloud.q")
	c.Wait("the host is in alarm", func() bool {
		h := observe(t, a).Hosts[0]
		return h.Status == scheduler.OK && strings.HasPrefix(h.Reason, "cloud.q is in alarm (a): alarm hl:mem_free=")
	})
}

func TestRealGridEngineActsOnTheRestOfABatch(t *testing.T) {
	t.Parallel()
	c, cfg := newCell(t), site()
	c.addQueue("cloud.q")
	c.addQueue("other.q")
	a := c.tended(cfg)
	bad, good := target(0, cfg.Templates[0], 0), target(1, cfg.Templates[0], 0)
	both := []scheduler.Target{bad, good}

	// sabotage has one program meet a name that does not resolve in place of the bad host's.
	run, badName := a.run, regexp.MustCompile(bad.Name+`[\w.-]*`)
	sabotage := func(program, option string) {
		a.run = func(ctx context.Context, read func(io.Reader) error, name string, args ...string) error {
			if name == program && slices.Contains(args, option) {
				args = slices.Clone(args)
				for i := range args {
					args[i] = badName.ReplaceAllString(args[i], "unresolved")
				}
			}
			return run(ctx, read, name, args...)
		}
	}
	marks := func() (list []string) {
		hosts, err := a.readHosts(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, target := range both {
			if h := hosts.find(target); h != nil {
				list = append(list, strings.Join(h.enabled(), ":")+"/"+h.values[closedResource])
			}
		}
		return list
	}

	sabotage("qconf", "-as")
	expectFailed(t, a.Act(t.Context(), scheduler.Admit, both), "resolve", bad.InstanceID)
	expect(t, "the good host is a submit host", strings.Contains(c.Head.Run("qconf", "-ss"), good.Name), true)

	c.Head.Run("qmod", "-d", "other.q@"+bad.Name) // so that the two have different marks
	sabotage("qconf", "-mattr")
	expectFailed(t, a.Act(t.Context(), scheduler.Close, both), "", bad.InstanceID)
	expect(t, "enabled and marked", strings.Join(marks(), " "), "cloud.q/ /cloud.q:other.q")

	sabotage("qmod", "-e")
	act(t, a, scheduler.Close, both...)
	expectFailed(t, a.Act(t.Context(), scheduler.Open, both), "", bad.InstanceID)
	expect(t, "enabled and marked", strings.Join(marks(), " "), "/cloud.q cloud.q:other.q/")

	sabotage("qconf", "-de")
	expectFailed(t, a.Act(t.Context(), scheduler.Remove, both), "", bad.InstanceID)
	expect(t, "hosts left", len(marks()), 1)
}
