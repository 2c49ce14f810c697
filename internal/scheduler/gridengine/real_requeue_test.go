package gridengine

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/lab"
)

// states gives each job's number, task and state, as in "1:r 2.1:Rq".
func (c *cell) states() string {
	return strings.Join(strings.Fields(c.Head.Run("sh", "-c",
		`qstat -u '*' -g d | awk 'NR>2 {print $1 ($5=="r" ? ($10 ? "." $10 : "") : ($9 ? "." $9 : "")) ":" $5}' | sort`)), " ")
}

func TestRealGridEngineRerunsOnlyWhatAllowsIt(t *testing.T) {
	t.Parallel()
	c, cfg := newCell(t), site()
	c.addEnvironment("mpi", "1", 100)
	c.addQueue("cloud.q", "pe_list mpi")
	a := c.tended(cfg)
	first, second := target(0, cfg.Templates[1], 0), target(1, cfg.Templates[1], 1)
	act(t, a, scheduler.Admit, first, second)
	c.OnBoot(func(h *lab.Host, _ sim.Machine) error {
		h.Env = append(h.Env, cellEnv...)
		return nil
	})
	made, _ := c.Cloud.Create(sim.Request{Count: 2, UserData: "#!/bin/sh\nmkdir -p /run/gridengine/execd\nsge_execd\n"})
	for _, options := range []string{"-r n", "", "-r n -t 1-2", "-r y -t 1-1"} {
		c.submit(options+" -l h="+second.Name, "sleep 1000")
	}
	c.submit("-r n -pe mpi 2 -masterq cloud.q@"+first.Name, "sleep 1000")
	const running = "1:r 2:r 3.1:r 3.2:r 4.1:r 5:r"
	c.Wait("every job runs", func() bool { return c.states() == running })

	act(t, a, scheduler.Admit, first, second)
	expect(t, "after a second admission", c.states(), running)
	for range 2 {
		act(t, a, scheduler.Requeue, second)
		expect(t, "while the host lives", c.states(), "1:r 2:r 3.1:r 3.2:r 4.1:Rq 5:r")
	}
	c.Cloud.Terminate(made[1].ID)
	c.Wait("the host is removed", func() bool { return a.Act(t.Context(), scheduler.Remove, []scheduler.Target{second}) == nil })
	c.Wait("the other jobs have ended", func() bool { return c.states() == "4.1:Rq" })

	c.submit("-r n", "sleep 1000")
	c.submit("-r y", "sleep 1000")
	c.Wait("two more run", func() bool { return c.states() == "4.1:Rq 6:r 7:r" })
	c.load("-Mconf", c.Head.Run("qconf", "-sconf"), "max_unheard 00:00:05")
	c.Cloud.Terminate(made[0].ID)
	c.Wait("the host is unheard", func() bool { return observe(t, a).Hosts[0].Status == scheduler.Unavailable })
	act(t, a, scheduler.Requeue, first)
	expect(t, "once the host is lost", c.states(), "4.1:Rq 7:Rq")
}
