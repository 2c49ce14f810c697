package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// WithIdleTimes gives each setup with each idle time in place of its cluster's.
func WithIdleTimes(setups []Setup, idleTimes []time.Duration) []Setup {
	if len(idleTimes) == 0 {
		return setups
	}
	var all []Setup
	for _, site := range setups {
		for _, idle := range idleTimes {
			s, cfg := site, *site.Config
			cfg.Timing.Idle = idle
			s.Config, s.Name = &cfg, "idle "+idleName(idle)
			if len(setups) > 1 {
				s.Name = site.Name + " with " + s.Name
			}
			all = append(all, s)
		}
	}
	return all
}

// Comparison is the replays of one history. In JSON, a single one stands alone.
type Comparison struct {
	Runs []*Result

	history *History
	// margin is the share by which the choice may be dearer than the cheapest run.
	margin float64
	// cheapest and choice are nil if no job ran.
	cheapest, choice *Result
}

// Compare replays a history with each setup, and chooses one.
func Compare(ctx context.Context, h *History, setups []Setup, margin float64, progress Progress) (*Comparison, error) {
	c := &Comparison{history: h, margin: margin}
	for _, s := range setups {
		r, err := Run(ctx, h, s, progress)
		if err != nil {
			return nil, err
		}
		c.Runs = append(c.Runs, r)
	}
	c.choose()
	return c, nil
}

// priced reports whether every run's cost is known.
func (c *Comparison) priced() bool {
	return !slices.ContainsFunc(c.Runs, func(r *Result) bool { return r.Cost == nil })
}

// expense is a run's cost or, where some run's is unknown, its slot-hours.
func (c *Comparison) expense(r *Result) float64 {
	if c.priced() {
		return *r.Cost
	}
	return r.PaidSlotHours
}

// candidates are the runs that leave the fewest jobs, cheapest first.
func (c *Comparison) candidates() []*Result {
	fewest := slices.MinFunc(c.Runs, func(a, b *Result) int { return a.JobsLeft - b.JobsLeft }).JobsLeft
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(r *Result) bool { return r.JobsLeft > fewest || r.JobsLeft == r.Jobs })
	slices.SortStableFunc(runs, func(a, b *Result) int { return cmp.Compare(c.expense(a), c.expense(b)) })
	return runs
}

// choose takes the quickest run within the margin.
func (c *Comparison) choose() {
	for _, r := range c.candidates() {
		if c.cheapest == nil {
			c.cheapest, c.choice = r, r
		} else if c.expense(r) <= c.ceiling() && quicker(r, c.choice) {
			c.choice = r
		}
	}
}

func (c *Comparison) ceiling() float64 { return c.expense(c.cheapest) * (1 + c.margin) }

// quicker reports whether a's jobs waited less than b's by enough to be worth paying
// for.
func quicker(a, b *Result) bool {
	return a.MeanWaitSeconds <= b.MeanWaitSeconds-max(1, 0.02*b.MeanWaitSeconds)
}

// advice says what to choose, and then why. It is empty for a single run.
func (c *Comparison) advice() []string {
	switch {
	case len(c.Runs) == 1:
		return nil
	case c.choice == nil:
		return []string{"No job ran, so there is nothing to choose from."}
	}
	more := func(a, b *Result) string {
		if c.expense(b) == 0 {
			return "more"
		}
		return percent(c.expense(a)/c.expense(b)-1) + " more"
	}
	lines := []string{"Choose " + c.choice.Name + "."}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	candidates := c.candidates()
	if c.choice == c.cheapest {
		say("It is the cheapest, and jobs wait %s on average.", wait(c.choice.MeanWaitSeconds))
	} else {
		say("It costs %s than the cheapest, %s, and cuts the mean wait from %s to %s.",
			more(c.choice, c.cheapest), c.cheapest.Name, wait(c.cheapest.MeanWaitSeconds), wait(c.choice.MeanWaitSeconds))
	}
	if i := slices.IndexFunc(candidates, func(r *Result) bool { return quicker(r, c.choice) }); i >= 0 {
		next := candidates[i]
		say("The next step, %s, would bring that to %s for %s.", next.Name, wait(next.MeanWaitSeconds), more(next, c.choice))
	} else {
		say("No other is noticeably quicker.")
	}
	if len(candidates) < len(c.Runs) {
		say("Runs that leave more jobs unserved were not considered.")
	}
	if !c.priced() {
		say("Some prices are unknown, so slot-hours stand for cost.")
	}
	return lines
}

// setting is the line that puts the choice into effect, where idle times were compared.
func (c *Comparison) setting() string {
	if c.choice == nil || !slices.ContainsFunc(c.Runs, func(r *Result) bool { return r.IdleSeconds != c.choice.IdleSeconds }) {
		return ""
	}
	return "LSB_RC_EXTERNAL_HOST_IDLE_TIME=" + strings.Replace(idleName(seconds(c.choice.IdleSeconds)), "never", "0", 1)
}

// Warnings say what was left out of the runs. One that is not true of all names its runs.
func (c *Comparison) Warnings() []string {
	var texts []string
	runs := map[string][]string{}
	for _, r := range c.Runs {
		own := slices.Clone(r.Notes)
		for _, left := range r.Left {
			own = append(own, left.String())
		}
		for _, text := range own {
			runs[text] = append(runs[text], r.Name)
			if len(runs[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	for i, text := range texts {
		if len(runs[text]) < len(c.Runs) {
			texts[i] = "in " + strings.Join(runs[text], " or ") + ": " + text
		}
	}
	return texts
}

// MarshalJSON implements [json.Marshaler].
func (c *Comparison) MarshalJSON() ([]byte, error) {
	skipped := append([]Skipped{}, c.history.Skipped...)
	if len(c.Runs) == 1 {
		return json.Marshal(struct {
			*Result
			Skipped []Skipped `json:"skipped"`
		}{c.Runs[0], skipped})
	}
	var choice *string
	if c.choice != nil {
		choice = &c.choice.Name
	}
	return json.Marshal(struct {
		Runs    []*Result `json:"runs"`
		Choice  *string   `json:"choice"`
		Advice  string    `json:"advice"`
		Skipped []Skipped `json:"skipped"`
	}{c.Runs, choice, strings.Join(c.advice(), " "), skipped})
}

// Write prints the runs side by side, and the advice.
func (c *Comparison) Write(w io.Writer) error {
	t := table.New("RUN", "JOBS", "LEFT", "HOSTS", "SLOT_H_USED", "SLOT_H_PAID", "PAID/USED", "COST", "MEAN_WAIT", "P95_WAIT")
	for _, r := range c.Runs {
		f := r.figures()
		t.Add(r.Name, f.Jobs, f.Left, f.Hosts, f.Used, f.Paid, f.Ratio, f.Cost, f.MeanWait, f.P95Wait)
	}
	if err := t.Write(w); err != nil {
		return err
	}
	lines := append([]string{""}, c.advice()...)
	if setting := c.setting(); setting != "" {
		lines = append(lines, "Put "+setting+" in ebrokerd.conf.")
	}
	for _, line := range append(lines, "Costs are estimates, for compute alone.") {
		if _, err := fmt.Fprintln(w, table.Text(line)); err != nil {
			return err
		}
	}
	return nil
}

// figures are a run's, as people read them.
type figures struct {
	Jobs, Left, Hosts, Peak, Used, Paid, Ratio, Cost, MeanWait, P95Wait string
}

func (r *Result) figures() figures {
	whole := func(n int) string { return number(float64(n), 0) }
	f := figures{
		Jobs: whole(r.Jobs), Left: whole(r.JobsLeft), Hosts: whole(r.HostsLaunched), Peak: whole(r.PeakHosts),
		Used: hours(r.UsedSlotHours), Paid: hours(r.PaidSlotHours), Cost: money(r.Cost), Ratio: "-", MeanWait: "-", P95Wait: "-",
	}
	if r.UsedSlotHours > 0 {
		f.Ratio = number(r.PaidSlotHours/r.UsedSlotHours, 3)
	}
	if r.JobsLeft < r.Jobs {
		f.MeanWait, f.P95Wait = wait(r.MeanWaitSeconds), wait(r.P95WaitSeconds)
	}
	return f
}
