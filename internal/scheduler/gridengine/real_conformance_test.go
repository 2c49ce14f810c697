package gridengine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/schedulertest"
	"github.com/ebroker-project/ebroker/internal/test/lab"
)

func TestRealGridEngineConformance(t *testing.T) {
	t.Parallel()
	schedulertest.Run(t, schedulertest.Subject{
		Start: startConforming, ListsHosts: "qhost", ListsJobs: "-s prs",
		Refines: []string{"-s ha", "qrstat", "qstat -xml -j", "qquota"},
	})
}

// conforming is a real Grid Engine, as a [schedulertest.Cluster]. Its limit is a resource quota.
type conforming struct {
	*cell
	tap *schedulertest.Tap
	// refused matches the name that qconf and qmod cannot resolve.
	refused *regexp.Regexp
	// strange is the job that has a strange reason.
	strange string
}

func startConforming(t *testing.T, tap *schedulertest.Tap) schedulertest.Cluster {
	t.Parallel()
	c := &conforming{cell: newCell(t), tap: tap}
	c.addEnvironment("smp", "$pe_slots", 100)
	c.addCappedProject(fmt.Sprint("slots=", schedulertest.LimitSlots))
	for _, name := range []string{schedulertest.CloudQueue, schedulertest.MixedQueue} {
		c.addQueue(name, "pe_list smp", fmt.Sprint("slots ", schedulertest.HostSlots))
	}
	c.load("-Msconf", c.Head.Run("qconf", "-ssconf"), "schedd_job_info true")
	return c
}

func (c *conforming) Connect(cfg *config.Config) scheduler.Scheduler {
	a := c.adapter(cfg)
	run := a.run
	a.run = func(ctx context.Context, read func(io.Reader) error, program string, args ...string) error {
		if c.refused != nil {
			args = slices.Clone(args)
			for i := range args {
				args[i] = c.refused.ReplaceAllString(args[i], "unresolved")
			}
		}
		stdout, err := c.tap.Pass(program+" "+strings.Join(args, " "), func() (string, error) {
			var text strings.Builder
			err := run(ctx, func(r io.Reader) error {
				_, err := io.Copy(&text, r)
				return err
			}, program, args...)
			return text.String(), err
		})
		// Grid Engine gives no message that we do not know, so one is added.
		const messagesEnd = "</SME_message_list>"
		stdout = strings.Replace(stdout, messagesEnd, message(999, schedulertest.StrangeReason, c.strange)+messagesEnd, 1)
		if read != nil {
			err = cmp.Or(err, read(strings.NewReader(stdout)))
		}
		return err
	}
	return a
}

func (c *conforming) Boot(t scheduler.Target) { c.startExecd(t.Name) }

func (c *conforming) AddOwn() string { return c.addOwn(schedulertest.MixedQueue) }

func (c *conforming) Silence(string) {
	c.load("-Mconf", c.Head.Run("qconf", "-sconf"), "max_unheard 00:00:03")
}

func (c *conforming) CloseByHand(name string) { c.Head.Run("qmod", "-d", "*@"+name) }
func (c *conforming) Release(id string)       { c.Head.Run("qrls", id) }
func (c *conforming) Suspend(id string)       { c.Head.Run("qmod", "-sj", id) }

func (c *conforming) Refuse(name string) { c.refused = regexp.MustCompile(label(name) + `\b[\w.-]*`) }

func (c *conforming) Submit(j schedulertest.Job) string {
	options := "-terse -b y -o /dev/null -j y -wd " + lab.Shared + " -q " + j.Queue
	for option, wanted := range map[string]bool{
		fmt.Sprint("-pe smp ", j.Slots):               j.Slots > 1,
		fmt.Sprint("-l h_rt=", j.TimeLimit.Seconds()): j.TimeLimit > 0,
		fmt.Sprint("-t 1-", j.Elements):               j.Elements > 0,
		fmt.Sprint("-tc ", j.Throttle):                j.Throttle > 0,
		"-r n":                                        j.Once,
		"-r y":                                        !j.Once,
		"-h":                                          j.Held,
		"-hold_jid " + j.After:                        j.After != "",
		"-l " + schedulertest.Attribute:               j.NeedsAttribute,
		"-P capped":                                   j.Limited,
	} {
		if wanted {
			options += " " + option
		}
	}
	argv := slices.Concat([]string{"setpriv", "--reuid=" + j.User, "qsub", "-shell", "no"}, strings.Fields(options), []string{"/bin/sleep", "1000"})
	number, _, _ := strings.Cut(c.Head.Run(argv...), ".")
	if j.Strange {
		c.strange = number
	}
	return number
}

func (c *conforming) State(id string) schedulertest.State {
	state := c.Head.Run("sh", "-c", `qstat -u '*' >/run/states && awk -v id="$0" '$1==id {print $5}' /run/states`, id)
	return cmp.Or(map[string]schedulertest.State{
		"qw": schedulertest.Pending, "Rq": schedulertest.Pending, "r": schedulertest.Running, "Rr": schedulertest.Running,
		"s": schedulertest.Suspended, "": schedulertest.Ended,
	}[state], schedulertest.Changing)
}
