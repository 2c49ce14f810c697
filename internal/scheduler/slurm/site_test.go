package slurm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

// newConfig has a small and a large template, and one with GPUs. Every partition
// but "local" borrows.
func newConfig() *config.Config {
	template := func(id string, shape templates.Shape, booleans ...string) *templates.Template {
		t := &templates.Template{Provider: "aws", ID: id, MaxNumber: 4, Shape: shape}
		for _, name := range booleans {
			t.Attributes = append(t.Attributes, templates.Attribute{Name: name, Kind: templates.Boolean, Number: 1})
		}
		return t
	}
	gpu := template("gpu", templates.Shape{Slots: 8, MemMB: 32000, GPUs: 2}, "aws", "cuda")
	gpu.Attributes = append(gpu.Attributes, templates.Attribute{Name: "gmodel", Kind: templates.String, Text: "T4"})
	return &config.Config{
		Templates: []*templates.Template{
			template("small", templates.Shape{Slots: 4, MemMB: 4000}, "aws", "small"),
			template("big", templates.Shape{Slots: 16, MemMB: 64000}, "aws", "big"),
			gpu,
		},
		Queues:      []config.Queue{{Name: "local"}},
		OtherQueues: &config.Queue{Hosts: []string{"all"}},
		Timing:      config.Timing{Dispatch: 2 * time.Minute},
		Scheduler:   config.Scheduler{Timeout: time.Minute, SlurmTimeout: 10 * time.Second},
	}
}

func observe(t testing.TB, c *cluster) *scheduler.Observation {
	t.Helper()
	o, err := c.Observe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func act(t *testing.T, c *cluster, verb scheduler.Verb, targets ...scheduler.Target) {
	t.Helper()
	if err := c.Act(t.Context(), verb, targets); err != nil {
		t.Fatalf("%s: %v", verb, err)
	}
}

// describe gives why a job is blocked, or else what it asks for:
// "COUNTx QUEUE SLOTS/PER-HOST MB-PER-SLOT +MB-PER-HOST GPUs [SELECT]".
func describe(j scheduler.Job) string {
	if j.Blocked != "" {
		return j.Blocked
	}
	var words []string
	say := func(needed bool, format string, args ...any) {
		if needed {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	say(j.Count != 1, "%dx", j.Count)
	say(true, "%s %d/%d", j.Queue, j.Slots, j.SlotsPerHost)
	say(j.MemMB > 0, "%dMB", j.MemMB)
	say(j.HostMemMB > 0, "+%dMB", j.HostMemMB)
	say(j.GPUs > 0, "%dgpu", j.GPUs)
	say(j.Exclusive, "exclusive")
	say(j.Select != "", "[%s]", j.Select)
	say(j.Same != "", "same %s", j.Same)
	return strings.Join(words, " ")
}
