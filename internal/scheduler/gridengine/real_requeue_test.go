package gridengine

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// states gives each job's number, task and state, as in "1:r 2.1:Rq".
func (c *cell) states() string {
	return strings.Join(strings.Fields(c.Head.Run("sh", "-c",
		`qstat -u '*' -g d | awk 'NR>2 {print $1 ($5=="r" ? ($10 ? "." $10 : "") : ($9 ? "." $9 : "")) ":" $5}' | sort`)), " ")
}

// The conformance suite has the plain cases.
func TestRealGridEngineRerunsOnlyTheTasksThatAllowIt(t *testing.T) {
	t.Parallel()
	c, cfg := newCell(t), site()
	c.addEnvironment("mpi", "1", 100)
	c.addQueue("cloud.q", "pe_list mpi")
	a := c.tended(cfg)
	first, second := target(0, cfg.Templates[1], 0), target(1, cfg.Templates[1], 1)
	act(t, a, scheduler.Admit, first, second)
	for range 2 {
		name, _ := c.Launch()
		c.startExecd(name)
	}
	for _, options := range []string{"", "-r n -t 1-2", "-r y -t 1-1"} {
		c.submit(options+" -l h="+second.Name, "sleep 1000")
	}
	c.submit("-r n -pe mpi 2 -masterq cloud.q@"+first.Name, "sleep 1000")
	c.Wait("every job runs", func() bool { return c.states() == "1:r 2.1:r 2.2:r 3.1:r 4:r" })

	act(t, a, scheduler.Requeue, second)
	expect(t, "while the host lives", c.states(), "1:r 2.1:r 2.2:r 3.1:Rq 4:r")
	c.Kill(second.Name)
	c.Wait("the host is removed", func() bool { return a.Act(t.Context(), scheduler.Remove, []scheduler.Target{second}) == nil })
	c.Wait("the other jobs have ended", func() bool { return c.states() == "3.1:Rq" })
}
