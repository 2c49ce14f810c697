package plan

import (
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// jobHolds are the holds on one class of job.
type jobHolds struct {
	// everywhere sets the class aside. It may be nil.
	everywhere *fleet.Hold
	// suspects are on the pools that are its last choice.
	suspects []*fleet.Hold
	// waits says that the plan has a trial for the class, or for another of its owner's.
	waits bool
}

// findJobHolds matches the needs with the holds on their classes.
func (p *Plan) findJobHolds() {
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
	if len(byClass) == 0 {
		return
	}
	p.jobHolds, p.SetAside, p.JobTrials = map[*need]*jobHolds{}, map[scheduler.Class]bool{}, map[int]scheduler.Class{}
	for i := range p.demand.needs {
		n := &p.demand.needs[i]
		job := p.jobs().At(int(n.from))
		if held := byClass[job.Class()]; held != nil {
			p.jobHolds[n], p.SetAside[job.Class()] = held, true
		}
	}
}

// setAside reports whether a need's class is held, or due for a trial.
func (p *Plan) setAside(n *need) bool {
	held := p.jobHolds[n]
	return held != nil && held.everywhere != nil
}

// placeTrial places one copy of a class that is due, unless its owner has a trial
// already. The copy gets empty hosts, so that their use shows that the class runs.
func (r *round) placeTrial() {
	held := r.holds
	h := held.everywhere
	if h.Stage(r.supply.now) != fleet.Due {
		return
	}
	if r.tried[h.Jobs.Owner] {
		held.waits = true
		return
	}
	alone := *r.need
	alone.class = new(*alone.class)
	alone.Exclusive = true
	r.need, r.left, r.trial = &alone, 1, true
	if r.placeNext() {
		held.waits, r.tried[h.Jobs.Owner] = true, true
	}
}
