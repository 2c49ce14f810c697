package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// requirement is all that a job asks for, at every level, with sizes in MB.
func (p *policy) requirement(r *request) (resreq.Requirement, error) {
	// LSF shows the combined form in the cluster's unit, and volclava in MB. So
	// where the units differ, what the job itself asked for is preferred.
	if r.combined != "" && (p.Reservations.Unit == "" || !r.classic) {
		return resreq.Parse(p.withUnits(r.combined))
	}
	var all resreq.Requirement
	for _, text := range []string{r.asked, p.application(r.application).ResReq, p.queue(r.queue).ResReq} {
		level, err := resreq.Parse(p.withUnits(text))
		if err != nil {
			return all, err
		}
		inherit(&all, level)
	}
	return all, nil
}

// inherit adds a lower level's requirement. Selections add up; of the rest,
// the higher level wins.
func inherit(r *resreq.Requirement, lower resreq.Requirement) {
	r.Select = both(r.Select, lower.Select)
	r.Mem, r.Tmp, r.GPUs = cmp.Or(r.Mem, lower.Mem), cmp.Or(r.Tmp, lower.Tmp), cmp.Or(r.GPUs, lower.GPUs)
	for _, u := range lower.Other {
		if !slices.ContainsFunc(r.Other, func(own resreq.Usage) bool { return strings.EqualFold(own.Name, u.Name) }) {
			r.Other = append(r.Other, u)
		}
	}
	if !r.OneHost && r.PTile == 0 {
		r.OneHost, r.PTile = lower.OneHost, lower.PTile
	}
	r.Same = strings.Trim(r.Same+":"+lower.Same, ":")
}

func both(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return "(" + a + ") && (" + b + ")"
}

const (
	quoted   = `'[^']*'|"[^"]*"`
	sized    = `(?:max)?(?:mem|swp|swap|tmp)`
	relation = `\s*(?:[<>=!]=|[<>=])\s*`
)

var (
	// A size stands on either side of a comparison, or in a rusage[] list of phases.
	sizeTerm = regexp.MustCompile(`(?i)` + quoted + `|\b` + sized + relation + `(?:[\w.]+|\([\w. ]+\))|\b\d[\w.]*` + relation + sized + `\b`)
	word     = regexp.MustCompile(`[\w.]+`)
)

// withUnits writes LSF_UNIT_FOR_LIMITS after each bare size.
func (p *policy) withUnits(text string) string {
	if p.Reservations.Unit == "" {
		return text
	}
	return sizeTerm.ReplaceAllStringFunc(text, func(term string) string {
		if term[0] == '\'' || term[0] == '"' || (!p.Reservations.TmpUnit && strings.Contains(strings.ToLower(term), "tmp")) {
			return term
		}
		return word.ReplaceAllStringFunc(term, func(w string) string {
			if strings.Trim(w, "0123456789.") == "" {
				return w + p.Reservations.Unit
			}
			return w
		})
	})
}

// gpuResources are the older ways to reserve GPUs.
var gpuResources = []string{"ngpus_shared", "ngpus_excl_p", "ngpus_excl_t"}

// shape works out what a job takes of its hosts. It returns the rest of its
// rusage[], which may be drawn from the cluster's pools.
func (p *policy) shape(r *request, j *scheduler.Job) (others []resreq.Usage, err error) {
	j.Slots = 1
	if r.flaw != "" {
		return nil, errors.New(r.flaw)
	}
	slots, ok := count(cmp.Or(r.slots, "1"))
	if !ok {
		return nil, fmt.Errorf("%.40q is not a number of slots", r.slots)
	}
	need, err := p.requirement(r)
	if err != nil {
		return nil, err
	}
	for _, u := range need.Other {
		if slices.Contains(gpuResources, strings.ToLower(u.Name)) {
			need.GPUs = cmp.Or(need.GPUs, u)
		}
	}
	if r.gpus != "" {
		option, err := resreq.Parse("rusage[ngpus_physical=" + r.gpus + "]")
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number of GPUs", r.gpus)
		}
		need.GPUs = resreq.Usage{Amount: cmp.Or(option.GPUs.Amount, need.GPUs.Amount), Per: cmp.Or(option.GPUs.Per, need.GPUs.Per)}
	}

	j.Slots, j.Exclusive, j.Select, j.Same = max(slots, 1), r.exclusive, need.Select, need.Same
	j.SlotsPerHost = min(need.PTile, j.Slots)
	if need.OneHost {
		j.SlotsPerHost = j.Slots
	}
	j.GPUs = need.GPUs.Whole()
	if j.GPUs > 0 && need.GPUs.Per == resreq.PerTask {
		// GPUs are counted by the host, so the job is packed as tightly as any template allows.
		j.SlotsPerHost = cmp.Or(j.SlotsPerHost, min(j.Slots, max(p.mostGPUs()/j.GPUs, 1)))
		j.GPUs = min(j.GPUs, maxAmount) * j.SlotsPerHost
	}
	switch mem, per := min(need.Mem.Whole(), maxAmount), p.per(need.Mem, resreq.PerHost); {
	case per == resreq.PerTask || j.Slots == 1:
		j.MemMB = mem
	case per == resreq.PerHost || j.SlotsPerHost == j.Slots:
		j.HostMemMB = mem
	default:
		j.MemMB = (mem + j.Slots - 1) / j.Slots
	}

	need.Tmp.Name = "tmp"
	for _, u := range append(need.Other, need.Tmp) {
		switch {
		case u.Amount == 0:
		case p.onHosts(u.Name):
			j.Select = both(j.Select, u.Name+">="+number(u.Amount))
		default:
			others = append(others, u)
		}
	}
	return others, nil
}

// maxAmount is more than any host has, and keeps its product with a count of
// slots from overflowing.
const maxAmount = 1 << 31

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// per says how often an amount is reserved.
func (p *policy) per(u resreq.Usage, usual resreq.Per) resreq.Per {
	if p.Reservations.PerTask {
		usual = resreq.PerTask
	}
	return cmp.Or(u.Per, usual)
}

// drawn is how much one job takes from a pool.
func (p *policy) drawn(u resreq.Usage, j *scheduler.Job) float64 {
	switch per := p.per(u, resreq.PerJob); {
	case per == resreq.PerTask:
		return u.Amount * float64(j.Slots)
	case per == resreq.PerHost && j.SlotsPerHost > 0:
		return u.Amount * float64((j.Slots+j.SlotsPerHost-1)/j.SlotsPerHost)
	}
	return u.Amount
}

func (p *policy) mostGPUs() (most int) {
	for _, t := range p.Templates {
		most = max(most, t.Shape.GPUs)
	}
	return most
}

// onHosts reports whether a resource is one that borrowed hosts bring with them.
func (p *policy) onHosts(resource string) bool {
	return slices.ContainsFunc(p.Templates, func(t *templates.Template) bool {
		_, has := t.Attribute(resource)
		return has
	})
}

var (
	accountTerm = regexp.MustCompile(`(?i)\brc_account\s*(==|!=|=)\s*(?:'([^']*)'|"([^"]*)"|([\w.-]+))`)
	nameTerm    = regexp.MustCompile(quoted + `|(?i:defined)\s*\(\s*\w+\s*\)|[\w.]+`)
)

// account is the one whose hosts a job gets, or "" for its queue's.
func (p *policy) account(r *request, selection string) string {
	var own, project string
	if p.Accounts.ByUser {
		own = r.account
		if m := accountTerm.FindStringSubmatch(selection); own == "" && m != nil && m[1] != "!=" {
			own = m[2] + m[3] + m[4]
		}
	}
	if p.Accounts.PerProject && cmp.Or(p.queue(r.queue).Account, config.DefaultAccount) == config.DefaultAccount {
		project = r.project
	}
	return cmp.Or(own, p.application(r.application).Account, project)
}

// settle puts values in the place of what a selection asks about and no
// template says: the host's account, and the cluster's pools.
func (p *policy) settle(selection, account string, pools map[string]float64) string {
	selection = accountTerm.ReplaceAllStringFunc(selection, func(term string) string {
		if m := accountTerm.FindStringSubmatch(term); (m[2]+m[3]+m[4] == account) == (m[1] == "!=") {
			return "0"
		}
		return "1"
	})
	return nameTerm.ReplaceAllStringFunc(selection, func(term string) string {
		name, asked := strings.ToLower(term), false
		if _, inner, call := strings.Cut(name, "("); call && strings.HasPrefix(name, "defined") {
			name, asked = strings.Trim(inner, ") \t"), true
		}
		free, pooled := pools[name]
		pooled = pooled && !p.onHosts(name)
		switch {
		case asked && (pooled || name == accountField):
			return "1"
		case pooled:
			return number(free)
		}
		return term
	})
}

// servable reports whether some template could run a job of a queue that borrows.
func (p *policy) servable(j *scheduler.Job) bool {
	eligible, other := p.index.NewSet(), p.index.NewSet()
	if p.index.Select(j.Select, eligible) != nil {
		return false
	}
	if flags := p.queue(j.Queue).Hosts; !slices.Contains(flags, "all") {
		p.index.Having(flags, other)
		eligible.And(other)
	}
	slots := max(j.SlotsPerHost, 1)
	p.index.Fitting(templates.Shape{Slots: slots, MemMB: slots*j.MemMB + j.HostMemMB, GPUs: j.GPUs}, other)
	for i := range eligible.All() {
		if t := p.Templates[i]; t.Unusable == "" && t.MaxNumber > 0 && (t.Weighted || other.Has(i)) {
			return true
		}
	}
	return false
}
