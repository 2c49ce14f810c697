package plan

import (
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// jobHolds are what keeps one class of job from being bought for in full.
type jobHolds struct {
	// everywhere sets the class aside. It may be nil.
	everywhere *fleet.Hold
	// suspects are on the pools that are its last choice.
	suspects []*fleet.Hold
	// wording is set if its pending reason is not known, and no host has shown that hosts cure it.
	wording string
	// waits says that the plan has a trial for the class, or for one that shares a trial with it.
	waits bool
}

// findJobHolds matches the needs with the holds on their classes.
func (p *Plan) findJobHolds() {
	byClass := p.holdsByClass()
	if len(byClass) == 0 && !p.demand.unexplained {
		return
	}
	p.jobHolds, p.SetAside, p.JobTrials = map[*need]*jobHolds{}, map[scheduler.Class]bool{}, map[int]fleet.JobTrial{}
	byReason := map[string]*jobHolds{}
	for i := range p.demand.needs {
		n := &p.demand.needs[i]
		if len(byClass) == 0 && !n.unexplained {
			continue
		}
		job := p.jobs().At(int(n.from))
		held := byClass[job.Class()]
		if held != nil {
			p.SetAside[job.Class()] = true
		} else {
			held = byClass[scheduler.Class{Owner: job.Class().Owner}]
		}
		if held != nil {
			p.jobHolds[n] = held
		}
		if !n.unexplained {
			continue
		}
		if byReason[job.Reason] == nil {
			byReason[job.Reason] = &jobHolds{wording: fleet.Wording(job.Reason)}
		}
		switch unproven := byReason[job.Reason]; {
		case p.stock.Proven[unproven.wording]:
		case held != nil:
			held.wording = unproven.wording
		default:
			p.jobHolds[n] = unproven
		}
	}
}

func (p *Plan) holdsByClass() map[scheduler.Class]*jobHolds {
	byClass := map[scheduler.Class]*jobHolds{}
	for i := range p.stock.Holds {
		h := &p.stock.Holds[i]
		if !h.OnJobs() {
			continue
		}
		if byClass[h.Jobs] == nil {
			byClass[h.Jobs] = &jobHolds{}
		}
		if held := byClass[h.Jobs]; h.Suspect {
			held.suspects = append(held.suspects, h)
		} else {
			held.everywhere = h
		}
	}
	return byClass
}

// setAside reports whether a need gets no more than a trial.
func (p *Plan) setAside(n *need) bool {
	held := p.jobHolds[n]
	return held != nil && (held.everywhere != nil || held.wording != "")
}

// trialKey is what has one trial at a time: an owner of classes that are due, or a wording.
type trialKey struct {
	owner   scheduler.Owner
	wording string
}

// placeTrial places one copy of a class that is set aside, if its turn has come.
// The copy gets empty hosts, so that their use shows that the class runs.
func (r *round) placeTrial() {
	held := r.holds
	key := trialKey{wording: held.wording}
	if h := held.everywhere; h != nil {
		if h.Stage(r.supply.now) != fleet.Due {
			return
		}
		key = trialKey{owner: h.Jobs.Owner}
	}
	if r.tried[key] {
		held.waits = true
		return
	}
	job := r.jobs().At(r.job)
	r.need, r.left = r.need.with(func(t *traits) { t.Exclusive = true }), 1
	r.trial = &fleet.JobTrial{Class: job.Class(), Wording: held.wording}
	r.placeRest(r.demand.ways[r.demand.needs[r.needIndex].class])
	if r.left == 0 {
		held.waits, r.tried[key] = true, true
	}
}
