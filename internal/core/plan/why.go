package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// Reason is one answer to why a job has no host.
type Reason struct {
	// Template is nil for a reason that holds for all. Otherwise Text goes on
	// from its name, as in "is at its maxNumber of 8".
	Template *templates.Template
	Text     string
	// RetryAt is when the reason may lapse by itself, or zero.
	RetryAt time.Time
}

func (r Reason) String() string {
	if r.Template == nil {
		return r.Text
	}
	return r.Template.Name() + " " + r.Text
}

// Why says why a job has no host, template by template. An array may be named
// without its index. It reports whether the observation has such a job.
func (p *Plan) Why(id string) ([]Reason, bool) {
	if p.demand.observation == nil {
		return nil, false
	}
	jobs := p.jobs()
	at := jobs.Index(func(other string) bool { return other == id })
	if at < 0 {
		at = jobs.Index(func(other string) bool { return arrayOf(other) == arrayOf(id) })
	}
	if at < 0 {
		return nil, false
	}
	i, found := slices.BinarySearchFunc(p.demand.needs, at, func(n need, at int) int {
		return rank(int(n.from) > at) - rank(int(n.to) <= at)
	})
	if !found {
		return []Reason{p.noDemand(jobs.At(at))}, true
	}
	n, before := &p.demand.needs[i], 0
	for j := int(n.from); j < at; j++ {
		before += jobs.Count(j)
	}
	reasons := p.seated(i, before, jobs.Count(at))
	e := p.examiner()
	r, general := e.examine(n)
	if p.placed[i] >= before+jobs.Count(at) {
		return append(e.passedOver(n, reasons[0].Template), reasons...), true
	}
	if general {
		return append(reasons, r), true
	}
	for t := range p.menu.configured() {
		reasons = append(reasons, e.reason(n, t))
	}
	return reasons, true
}

// arrayOf strips an index, in any scheduler's form, from a job's ID.
func arrayOf(id string) string {
	if i := strings.IndexAny(id, "[_."); i > 0 {
		return id[:i]
	}
	return id
}

// Unplaced is a job, or so many elements of an array, for which no host is to be had.
type Unplaced struct {
	Job   scheduler.Job
	Count int
	// Reason names the first few templates that could run it.
	Reason string
}

// Unplaced yields the jobs that are left without a host, most urgent first.
func (p *Plan) Unplaced() iter.Seq[Unplaced] {
	return func(yield func(Unplaced) bool) {
		if p.demand.observation == nil {
			return
		}
		jobs, e := p.jobs(), p.examiner()
		next, placed, summary := 0, 0, ""
		var n *need
		for i := range jobs.Len() {
			if next < len(p.demand.needs) && int(p.demand.needs[next].from) == i {
				n, placed, summary = &p.demand.needs[next], p.placed[next], ""
				next++
			}
			u := Unplaced{Job: jobs.At(i), Count: jobs.Count(i)}
			if n == nil || i >= int(n.to) {
				u.Reason = p.noDemand(u.Job).Text
			} else {
				u.Count, placed = u.Count-min(placed, u.Count), max(placed-u.Count, 0)
				if u.Count > 0 && summary == "" {
					summary = e.summary(n)
				}
				u.Reason = summary
			}
			if u.Count > 0 && !yield(u) {
				return
			}
		}
	}
}

func (p *Plan) noDemand(job scheduler.Job) Reason {
	if job.Blocked != "" {
		return Reason{Text: "a new host would not start it: " + job.Blocked}
	}
	return Reason{Text: fmt.Sprintf("its queue, %q, does not borrow hosts; see RC_HOSTS and EBROKERD_QUEUES", job.Queue)}
}

// seated says where some copies of a need have room.
func (p *Plan) seated(need, before, copies int) (reasons []Reason) {
	i, _ := slices.BinarySearchFunc(p.seats, before, func(s seat, before int) int {
		return cmp.Or(cmp.Compare(s.need, need), cmp.Compare(s.upTo, before+1))
	})
	for ; i < len(p.seats) && p.seats[i].need == need && copies > 0; i++ {
		s := p.seats[i]
		r := Reason{Template: p.menu.templates[s.template], Text: [...]string{
			fleet.Open:       "has a host with room for it, and the scheduler has not started it there yet",
			fleet.Reopenable: "has an idle host, which is being reopened for it",
			fleet.Coming:     "has a host on its way for it",
		}[s.stage]}
		if !slices.Contains(reasons, r) {
			reasons = append(reasons, r)
		}
		copies, before = copies-(s.upTo-before), s.upTo
	}
	return reasons
}

// examiner works out reasons. Unlike its plan, it serves one goroutine.
type examiner struct {
	*Plan
	// selected and fitting are of the need last examined.
	selected, fitting resreq.Set
	summaries         map[summaryKey]string
}

// summaryKey is all that the summary of an ordinary need depends on.
type summaryKey struct {
	account, able, slots, grain int
	named                       [3]int
}

func (p *Plan) examiner() *examiner {
	return &examiner{Plan: p, selected: p.menu.index.NewSet(), fitting: p.menu.index.NewSet(), summaries: map[summaryKey]string{}}
}

// examine prepares for questions about a need, and gives the reason that holds
// for all templates, if there is one.
func (e *examiner) examine(n *need) (Reason, bool) {
	q, piece := e.menu.queue(n.Queue), n.space(n.grain())
	e.menu.fitting(e.fitting, piece)
	if n.eligible.Empty() {
		if err := e.menu.index.Select(e.demand.selection(q, n), e.selected); err != nil {
			return Reason{Text: "its requirement cannot be read: " + err.Error()}, true
		}
	}
	if opens, closed := e.demand.gates[q]; closed {
		return Reason{Text: gateText(n.Queue, q), RetryAt: opens}, true
	}
	return Reason{Text: "no template is configured"}, len(e.menu.configured()) == 0
}

// passedOver says which templates, tried before the one that serves the need
// last examined, could have served it were they not held.
func (e *examiner) passedOver(n *need, chosen *templates.Template) (reasons []Reason) {
	for t, template := range e.menu.configured() {
		if template == chosen {
			break
		}
		if n.eligible.Has(t) && e.fitting.Has(t) && e.market.hold(t, n.grain()) != nil {
			reasons = append(reasons, e.reason(n, t))
		}
	}
	return reasons
}

func gateText(name string, q *queue) string {
	var thresholds []string
	for _, t := range q.Thresholds {
		jobs := fmt.Sprintf("%d jobs have", t.Jobs)
		if t.Jobs == 1 {
			jobs = "a job has"
		}
		thresholds = append(thresholds, fmt.Sprintf("%s pended for %s", jobs, t.Wait))
	}
	return fmt.Sprintf("its queue, %q, borrows only once %s", name, strings.Join(thresholds, ", or "))
}

// reason says why a template gives no host to the need last examined.
func (e *examiner) reason(n *need, t int) Reason {
	template, q := e.menu.templates[t], e.menu.queue(n.Queue)
	r := Reason{Template: template}
	switch {
	case !q.hosts.Has(t):
		r.Text = fmt.Sprintf("is not among the RC_HOSTS of queue %q", n.Queue)
	case !n.eligible.Has(t):
		r.Text = mismatch(template, e.demand.selection(q, n))
	case !e.fitting.Has(t):
		r.Text = fmt.Sprintf("is too small: it has %s, and the job needs %s on one host", e.menu.hostSize(t), n.space(n.grain()))
	default:
		r.Text, r.RetryAt = e.obstacle(n, t)
	}
	return r
}

func mismatch(t *templates.Template, selection string) string {
	for _, a := range t.Attributes {
		if a.Exclusive && !strings.Contains(strings.ToLower(selection), strings.ToLower(a.Name)) {
			return "is only for jobs that ask for " + a.Name
		}
	}
	return "does not satisfy select[" + selection + "]"
}

func (s space) String() string {
	text := count(s.slots, "slot")
	if s.mem > 0 && s.mem != boundless {
		text += fmt.Sprintf(", %d MB", s.mem)
	}
	if s.gpus > 0 {
		text += ", " + count(s.gpus, "GPU")
	}
	return text
}

func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprintf("%d %s", n, thing)
}

// obstacle says what keeps a template that could run a need from being bought.
func (e *examiner) obstacle(n *need, t int) (string, time.Time) {
	if text, until := e.market.closure(t); text != "" {
		return text, until
	}
	if largestHost(e.menu.templates[t], e.market.pools[t]) < n.grain() {
		slots := count(n.grain(), "slot")
		if h := e.market.hold(t, n.grain()); h != nil {
			return fmt.Sprintf("has no type of %s that is not held (%s)", slots, h.Because), h.Until
		}
		return fmt.Sprintf("has no type of %s that the cloud sells", slots), time.Time{}
	}
	tightest := slices.MinFunc(e.accounts[n.account].charges[t], func(a, b charge) int { return cmp.Compare(a.hosts(), b.hosts()) })
	switch left := int(tightest.hosts()); {
	case left == 0 || !n.several():
		return tightest.reached(), tightest.eases
	case tightest.paces:
		return fmt.Sprintf("cannot give the job's %d slots at once: after %s it %s; a job that needs more than that limit in all never gets its hosts",
			n.Slots, count(left, "more host"), tightest.reached()), tightest.eases
	default:
		return fmt.Sprintf("cannot give all of the job's %d slots in one zone: after %s it %s",
			n.Slots, count(left, "more host"), tightest.reached()), tightest.eases
	}
}

// summary puts a need's reasons in one line.
func (e *examiner) summary(n *need) string {
	if r, ok := e.examine(n); ok {
		return r.Text
	}
	key := summaryKey{account: int(n.account), slots: n.Slots, grain: n.grain()}
	intersect(e.selected, n.eligible, e.fitting)
	for t := len(e.menu.configured()); t < len(e.menu.templates); t++ {
		e.selected.Remove(t)
	}
	able := size(e.selected)
	for i := range min(able, len(key.named)) {
		key.named[i] = first(e.selected)
		e.selected.Remove(key.named[i])
	}
	if able == 0 {
		return e.unable(n)
	}
	key.able = able
	text, known := e.summaries[key]
	if !known {
		var parts []string
		for _, t := range key.named[:min(able, len(key.named))] {
			parts = append(parts, e.reason(n, t).String())
		}
		text = strings.Join(parts, "; ")
		if able > len(parts) {
			text += "; and " + count(able-len(parts), "more template")
		}
		e.summaries[key] = text
	}
	return text
}

// unable says why no template could run a need, whatever the limits.
func (e *examiner) unable(n *need) string {
	q := e.menu.queue(n.Queue)
	switch t := first(n.eligible); {
	case t >= 0 && t < len(e.menu.configured()):
		return "no template that it may use is large enough: it needs " + n.space(n.grain()).String() + " on one host"
	case q.hosts.Empty():
		return fmt.Sprintf("no template is among the RC_HOSTS of queue %q", n.Queue)
	case strings.TrimSpace(e.demand.selection(q, n)) == "":
		return "every template that its queue may use is only for jobs that ask for it"
	}
	return "no template that its queue may use satisfies select[" + e.demand.selection(q, n) + "]"
}
