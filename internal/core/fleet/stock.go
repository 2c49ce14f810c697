package fleet

import (
	"cmp"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Stock is the fleet as a plan needs it. It shares no memory that the fleet
// goes on changing.
type Stock struct {
	Config *config.Config
	// Templates are all that hosts may be of: the configured ones, in the order
	// tried, then earlier versions that hosts or launches still use.
	Templates []*templates.Template
	// Rooms are the hosts that could take jobs, in order of launch.
	Rooms []Room
	// Holdings count everything that limits apply to.
	Holdings map[Consumer]*Holding
	// Outlays is nil unless a policy has a budget.
	Outlays map[Consumer]*Outlay
	Caps    map[Consumer]Cap
	Holds   []Hold
	// Offers is parallel to Templates; an entry is nil where nothing is known.
	Offers []*Offer
	// Barred says, by provider, why nothing may be launched there.
	Barred map[string]string
	// Requests are those with hosts still to be launched.
	Requests []Request
	// Observation is nil while the scheduler cannot be read.
	Observation *scheduler.Observation
	ObservedAt  time.Time
}

// Stage is how soon a room can take a job. Sooner is less.
type Stage int

// The stages.
const (
	Open       Stage = iota
	Reopenable       // idle, and closed by us
	Coming           // booting or launching
)

// Room is a host that could take jobs, or a launch's hosts that are still to come.
type Room struct {
	// Template is a place in Stock.Templates.
	Template int
	Account  string
	// Location is empty where it is not known yet.
	Location string
	Stage    Stage
	// Bought is the time of the plan that ordered it.
	Bought time.Time
	// Hosts is 1, except for a launch.
	Hosts       int
	Shape, Used templates.Shape
	Jobs        int
	// MemUnknown says that Used.MemMB is only the used slots' share.
	MemUnknown bool
	// Full says that no more will be started on it, whatever seems free.
	Full bool
	// Gang says that it was bought for a job that needs several hosts, and has
	// not worked yet.
	Gang bool
}

// Claim is what a plan says about a room.
type Claim struct {
	// Hosts is how many of the room's have pending work placed on them.
	Hosts int
	// Ready says that some of that work waits for no other host, so that the
	// scheduler could start it now. Job and Since are the first such job's.
	Ready bool
	Job   string
	Since time.Time
	// Warm says that it is kept idle for its template's minimum.
	Warm bool
	// Surplus says that it is a Gang host whose job cannot get the rest.
	Surplus bool
	// Oversized says that far smaller hosts could be bought for its work, and
	// Fed that more such work is pending.
	Oversized, Fed bool
}

// Consumer is who holds hosts.
type Consumer = config.Consumer

// Holding is what a consumer holds.
type Holding struct {
	// Hosts and Slots count all that is not done, hosts on their way included.
	Hosts, Slots int
	// Coming is how many of Hosts have not joined yet, and Leaving how many are
	// draining or returning.
	Coming, Leaving int
	// Recent are the launches that a limit over time may count, in no order.
	Recent []Purchase
}

// Purchase is some hosts bought at one time.
type Purchase struct {
	At    time.Time
	Hosts int
}

// NeedsPlan reports whether anything has changed that a plan depends on.
func (f *Fleet) NeedsPlan() bool { return f.stale }

// Stock describes the fleet. The plan made from it is handed to [Fleet.Apply]
// before anything else happens.
func (f *Fleet) Stock() *Stock {
	s := &Stock{
		Config:    f.cfg,
		Outlays:   f.outlays(),
		Caps:      f.caps(),
		Templates: f.templates.all,
		Holdings:  map[Consumer]*Holding{},
		Offers:    make([]*Offer, len(f.templates.all)),
		Barred:    map[string]string{},
	}
	if f.cluster.healthy {
		s.Observation, s.ObservedAt = f.cluster.observation, f.cluster.endedAt
	}
	for _, r := range f.control.Requests {
		if r.Count > 0 {
			s.Requests = append(s.Requests, r)
		}
	}
	for _, h := range inOrder(f.holds) {
		s.Holds = append(s.Holds, *h)
	}
	for _, c := range f.clouds {
		if why := f.barred(c); why != "" {
			s.Barred[c.Name] = why
		}
	}
	for i, t := range f.cfg.Templates {
		if o, ok := f.cloud(t.Provider).offers[t.ID]; ok {
			s.Offers[i] = &o
		}
	}

	recent := earlier(f.now.Add(-f.longestStep()), f.cluster.endedAt)
	s.Rooms = make([]Room, 0, len(f.hosts))
	for _, h := range f.hosts {
		h.stocked = 0
		if f.offersRoom(h) {
			h.stocked = s.add(h.room())
		}
		s.count(h.consumer(), h.State, 1, h.Shape.Slots, h.LaunchedAt, recent)
	}
	for _, l := range f.launches {
		n := l.coming()
		l.stocked = 0
		if n > 0 && !l.Abandoned {
			l.stocked = s.add(l.room(n))
		}
		if n > 0 {
			s.count(l.consumer(), Launching, n, n*l.template.Shape.Slots, l.CreatedAt, recent)
		}
	}
	return s
}

func (f *Fleet) barred(c *cloud) string {
	switch {
	case f.control.LaunchesPaused:
		return "is paused by an administrator"
	case f.cluster.outdated():
		return "waits for the next observation"
	case f.starting:
		return "waits for the first snapshot of every provider"
	case c.dark() && f.holdOn(c, providers.Auth) == nil:
		return "waits until its provider can be read (" + cmp.Or(c.failure, "no snapshot yet") + ")"
	case c.dark():
		return "waits until its provider's credentials work (" + cmp.Or(c.failure, "no snapshot yet") + ")"
	}
	return ""
}

// roomNumber is a place in the last Stock's Rooms, from 1. It is 0 for none.
type roomNumber int

func (s *Stock) add(r Room) roomNumber {
	s.Rooms = append(s.Rooms, r)
	return roomNumber(len(s.Rooms))
}

func (s *Stock) count(c Consumer, state State, hosts, slots int, bought, recent time.Time) {
	h := s.Holdings[c]
	if h == nil {
		h = &Holding{}
		s.Holdings[c] = h
	}
	if !bought.Before(recent) {
		if n := len(h.Recent); n > 0 && h.Recent[n-1].At.Equal(bought) {
			h.Recent[n-1].Hosts += hosts
		} else {
			h.Recent = append(h.Recent, Purchase{bought, hosts})
		}
	}
	switch state {
	case Done:
		return
	case Launching, Booting:
		h.Coming += hosts
	case Draining, Returning:
		h.Leaving += hosts
	case Allocated:
	}
	h.Hosts += hosts
	h.Slots += slots
}

func (f *Fleet) offersRoom(h *host) bool {
	if h.template == nil || h.unprepared() {
		return false
	}
	switch h.State {
	case Booting:
		return true
	case Allocated:
		// A host that we are opening, or just have, may still be shown closed.
		ours := h.Closure || (h.openedIn > 0 && f.cluster.read <= h.openedIn)
		if h.reachable() && h.entry.Status == scheduler.Closed && !ours {
			// Hosts can join closed, and open by themselves.
			return !h.Worked && !f.lasted(h.JoinedAt, f.dispatchTime(h))
		}
		// They can also seem lost for a moment, while their daemons settle.
		return h.reachable() || (h.entry != nil && !f.lasted(h.JoinedAt, f.dispatchTime(h)/2))
	case Draining:
		return h.Cause.yields() && h.reachable() && (h.Closure || h.entry.Status == scheduler.OK)
	default:
		return false
	}
}

func (h *host) room() Room {
	r := Room{
		Template: h.template.rank, Account: h.Account, Location: h.Instance.Pool.Location,
		Stage: Coming, Bought: h.LaunchedAt, Hosts: 1, Shape: h.Shape, Gang: h.Gang && !h.Worked,
	}
	e := h.entry
	switch {
	case h.State == Booting:
		return r
	case h.State == Draining:
		r.Stage = Reopenable
	case e.Status == scheduler.OK || h.Worked || h.Closure:
		r.Stage = Open
	}
	// A host that has not worked is taken at its template's word. If it is in
	// truth too small for its job, it is found useless, where otherwise another
	// like it would be bought at once, and another.
	if h.Worked {
		r.Shape = templates.Shape{Slots: cmp.Or(e.Slots, h.Shape.Slots), MemMB: or(e.MemMB, h.Shape.MemMB), GPUs: or(e.GPUs, h.Shape.GPUs)}
	}
	if e.Busy() {
		slots := max(e.UsedSlots, 1)
		share := func(total int) int { return (total*slots + r.Shape.Slots - 1) / max(r.Shape.Slots, 1) }
		r.Used = templates.Shape{Slots: slots, MemMB: or(e.UsedMemMB, share(r.Shape.MemMB)), GPUs: or(e.UsedGPUs, min(max(e.Jobs, 1), r.Shape.GPUs))}
		r.Jobs, r.MemUnknown, r.Full = e.Jobs, e.UsedMemMB == nil, e.Exclusive || h.declined
	}
	return r
}

func (l *launch) room(hosts int) Room {
	r := Room{Template: l.template.rank, Account: l.Account, Stage: Coming, Bought: l.CreatedAt, Hosts: hosts, Shape: l.template.Shape}
	r.Location = l.Pools[0].Location
	for _, p := range l.Pools {
		if p.Location != r.Location {
			r.Location = ""
			break
		}
	}
	return r
}

func or(stated *int, otherwise int) int {
	if stated != nil {
		return *stated
	}
	return otherwise
}

// Apply carries out the plan made from the last Stock. Claims is parallel to its Rooms.
func (f *Fleet) Apply(claims []Claim, orders []Order) {
	f.claims = claims
	for _, h := range f.restless {
		if h.State == Draining && f.claim(h.stocked).Hosts > 0 {
			f.reopen(h)
		}
	}
	for _, l := range f.launches {
		l.wanted = f.claim(l.stocked).Hosts
	}
	for _, o := range f.permitted(orders) {
		f.buy(o)
	}
	f.stale = false // what the plan itself changed, it has allowed for
}

// claim is what the last plan says about a room.
func (f *Fleet) claim(n roomNumber) Claim {
	if n == 0 {
		return Claim{}
	}
	return f.claims[n-1]
}
