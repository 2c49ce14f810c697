package config

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

const (
	week = 7 * day
	// maxPhases bounds how often a load reads LSF's files.
	maxPhases = 500
	// maxRuleText bounds the work of trying every rule at every minute.
	maxRuleText = 32 << 10
)

// timeline is how "#if time(...)" changes a configuration. It is not changed once loaded.
type timeline struct {
	// origin is the loader that read the files, and still has their text.
	origin *loader
	rules  []lsfconf.TimeRule
	phases []phase
}

// phase is the configuration while some of the rules hold.
type phase struct {
	holding string
	cfg     *Config
}

func (l *loader) noteRule(rule lsfconf.TimeRule) {
	if !l.frozen {
		l.rules[rule.Text] = rule
	}
}

// holding says which of the rules hold at a time, one byte to each.
func (tl *timeline) holding(t time.Time) string {
	marks := make([]byte, len(tl.rules))
	for i, rule := range tl.rules {
		if rule.Holds(t) {
			marks[i] = 1
		}
	}
	return string(marks)
}

// changes gives the times within a week at which other rules begin to hold. It
// tries every minute, and so needs to know nothing of changes to the clock.
func (tl *timeline) changes(from time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		last := tl.holding(from)
		for t := from.Truncate(time.Minute); t.Sub(from) <= week+2*time.Hour; t = t.Add(time.Minute) {
			if now := tl.holding(t); now != last {
				if !yield(t) {
					return
				}
				last = now
			}
		}
	}
}

func (tl *timeline) find(t time.Time) *Config {
	holding := tl.holding(t)
	if i := slices.IndexFunc(tl.phases, func(p phase) bool { return p.holding == holding }); i >= 0 {
		return tl.phases[i].cfg
	}
	return nil
}

// readOtherTimes reads LSF's files as they stand at every other time of the week,
// so that their mistakes are found now.
func (l *loader) readOtherTimes() {
	if len(l.rules) == 0 {
		return
	}
	if len(strings.Join(slices.Collect(maps.Keys(l.rules)), "")) > maxRuleText {
		l.in(l.Dir).errorf("the different #if time(...) rules of LSF's files come to more than %d KiB; use fewer", maxRuleText>>10)
		return
	}
	first := *l.Config
	tl := &timeline{origin: l.copy(&first, l.report), rules: slices.Collect(maps.Values(l.rules))}
	tl.phases = []phase{{tl.holding(l.now), &first}}
	l.timeline = tl
	// Rules that name a zone meet the others differently in summer and in winter.
	for _, from := range []time.Time{l.now, l.now.Add(26 * week)} {
		for t := range tl.changes(from) {
			if tl.find(t) != nil {
				continue
			}
			if len(tl.phases) == maxPhases {
				l.in(l.Dir).errorf("the #if time(...) rules of LSF's files give more than %d different configurations; use fewer windows", maxPhases)
				return
			}
			cfg, problems := tl.read(t)
			tl.phases = append(tl.phases, phase{tl.holding(t), cfg})
			l.problems = append(l.problems, problems...).tidied()
		}
	}
}

// copy gives a loader that shares nothing that reading would write to.
func (l *loader) copy(cfg *Config, r *report) *loader {
	other, settings := *l, *l.settings
	other.Config, other.report, other.settings, settings.report = cfg, r, &settings, r
	for _, k := range []*keywords{&settings.params, &settings.lsf, &settings.own} {
		k.report, k.asked = r, maps.Clone(k.asked)
	}
	return &other
}

// read goes by the text that was loaded, and never by the disk.
func (tl *timeline) read(t time.Time) (*Config, Problems) {
	cfg := *tl.origin.Config
	cfg.takeTimed(&Config{})
	l := tl.origin.copy(&cfg, &report{files: tl.origin.report.files, frozen: true})
	l.now = t
	l.shared, l.members = l.readSections(l.shared.source, ofCluster), l.readSections(l.members.source, ofCluster)
	l.readParams()
	l.readSettings(timed)
	l.readBatch()
	l.settings.params.warnOfUnknownKeys(false)
	return &cfg, l.problems
}

// takeTimed copies the parts that LSF's files of sections give.
func (c *Config) takeTimed(from *Config) {
	c.Queues, c.Applications, c.LSF = from.Queues, from.Applications, from.LSF
	c.Accounts, c.Reservations.PerTask = from.Accounts, from.Reservations.PerTask
	c.Limits.PerEvaluation, c.Limits.ByRequirementOrder = from.Limits.PerEvaluation, from.Limits.ByRequirementOrder
}

// At gives the configuration as the files that were loaded have it at a time, by the
// clock of that time's zone. It does no I/O. It fails, and gives c, only where time rules
// meet in a way that loading did not foresee, and the files then have an error.
func (c *Config) At(t time.Time) (*Config, error) {
	if c.timeline == nil {
		return c, nil
	}
	from := c.timeline.find(t)
	if from == nil {
		var problems Problems
		from, problems = c.timeline.read(t)
		if i := slices.IndexFunc(problems, problem.Problem.IsError); i >= 0 {
			return c, errors.New(problems[i].String())
		}
	}
	next := *c
	next.takeTimed(from)
	return &next, nil
}

// NextChange is the first time after t at which [Config.At] may give another
// configuration, or zero if LSF's files have no time rules.
func (c *Config) NextChange(t time.Time) time.Time {
	if c.timeline == nil {
		return time.Time{}
	}
	for change := range c.timeline.changes(t) {
		return change
	}
	return t.Add(week)
}

// Phases gives the configuration as it is at each time of the week. Without time
// rules that is just c.
func (c *Config) Phases() []*Config {
	if c.timeline == nil {
		return []*Config{c}
	}
	var all []*Config
	for _, p := range c.timeline.phases {
		other := *c
		other.takeTimed(p.cfg)
		all = append(all, &other)
	}
	return all
}
