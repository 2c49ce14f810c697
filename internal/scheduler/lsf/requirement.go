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
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/sizing"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// requirement is all that a job asks for, at every level, with sizes in MB.
func (p *policy) requirement(r *request) (resreq.Requirement, error) {
	// LSF shows the combined form in the cluster's unit, and volclava in MB. So
	// where the units differ, what the job itself asked for is preferred.
	if r.combined != "" && (p.Reservations.Unit == "" || !r.classic) {
		return sizing.Parse(p.Config, r.combined)
	}
	var all resreq.Requirement
	for _, text := range []string{r.asked, p.application(r.application).ResReq, p.queue(r.queue).ResReq} {
		level, err := sizing.Parse(p.Config, text)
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
	r.Select = resreq.And(r.Select, lower.Select)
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

// size works out what a job takes of its hosts. The rest of its rusage[] is
// returned as others, and may come from the cluster's pools.
func (p *policy) size(r *request) (j scheduler.Job, others []resreq.Usage, err error) {
	if r.flaw != "" {
		return j, nil, errors.New(r.flaw)
	}
	slots, ok := count(cmp.Or(r.slots, "1"))
	if !ok {
		return j, nil, fmt.Errorf("%.40q is not a number of slots", r.slots)
	}
	need, err := p.requirement(r)
	if err != nil {
		return j, nil, err
	}
	if r.gpus != "" {
		option, err := resreq.Parse("rusage[ngpus_physical=" + r.gpus + "]")
		if err != nil {
			return j, nil, fmt.Errorf("%.40q is not a number of GPUs", r.gpus)
		}
		need.GPUs = resreq.Usage{Amount: cmp.Or(option.GPUs.Amount, need.GPUs.Amount), Per: cmp.Or(option.GPUs.Per, need.GPUs.Per)}
	}
	j, others = sizing.Job(p.Config, need, slots)
	j.Exclusive = r.exclusive
	return j, others, nil
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

var (
	accountTerm = regexp.MustCompile(`(?i)\brc_account\s*(==|!=|=)\s*(?:'([^']*)'|"([^"]*)"|([\w.-]+))`)
	nameTerm    = regexp.MustCompile(`'[^']*'|"[^"]*"|(?i:defined)\s*\(\s*\w+\s*\)|[\w.]+`)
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

// substitute replaces the terms of a selection that no template can answer, which
// are rc_account and the cluster's pools, with their values.
func (p *policy) substitute(selection, account string, pools map[string]float64) string {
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
		pooled = pooled && !p.HasAttribute(name)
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
