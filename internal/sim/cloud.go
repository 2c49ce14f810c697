// Package sim is the part of the simulated clouds that all of them share:
// machines, capacity, rate limits, faults, and a network to serve them on.
//
// A front end (ec2, gce, arm) is an http.Handler that translates one cloud's
// wire protocol. It passes each request through [Cloud.Serve], and answers it
// with [Cloud.Create], [Cloud.Page], [Cloud.Find] and [Cloud.Terminate]. Tests
// use the rest to arrange the world and to see the truth.
//
// All state follows from time.Now, so a Cloud runs in virtual time under
// testing/synctest. Make it inside the bubble.
package sim

import (
	"container/heap"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/templates"
)

// Knobs are the ways in which a cloud may be slow or awkward. The zero value
// is a cloud that does everything at once. Delays apply to what begins after
// they are set.
type Knobs struct {
	// StartDelay is how long a machine is Starting.
	StartDelay time.Duration
	// EndDelay is how long a machine is Stopping or Ending.
	EndDelay time.Duration
	// VisibilityLag is how long the API denies a new machine.
	VisibilityLag time.Duration
	// Latency is how long every call takes.
	Latency time.Duration

	// PageSize lowers the size of every page; 0 leaves it to the front end.
	PageSize int
	// EmptyPages puts a page with a token and no machines before each page.
	EmptyPages bool
	// Shuffle lists machines in an order unrelated to their launch.
	Shuffle bool
	// RateLimits enforces the limits that front ends declare.
	RateLimits bool
}

// Cloud is one account in one region. It is safe for concurrent use.
type Cloud struct {
	mu    sync.Mutex
	now   time.Time // of the change being made; set by lock
	knobs Knobs

	machines      map[string]*machine // by ID
	named         map[string]*machine // by name, until Gone
	created       int
	addresses     addressPlan
	leftovers     []Leftover
	startFailures []Cause

	stocks       []*stock
	reservations map[string]*stock
	spotPrices   map[string]float64
	quota        map[templates.Market]int
	used         map[templates.Market]int

	faults    []*injected
	meters    meters
	calls     map[callKey]int
	throttled map[callKey]int

	changeQueue changeQueue
	scheduled   int
	timer       *time.Timer
	onRunning   []func(Machine)
	onGone      []func(Machine)
	notices     []func()
	notifying   bool
	closed      bool
}

// NewCloud returns a cloud with no machines, and capacity without end.
func NewCloud(k Knobs) *Cloud {
	return &Cloud{
		knobs:        k,
		machines:     map[string]*machine{},
		named:        map[string]*machine{},
		addresses:    addressPlan{first: defaultAddresses, pools: map[string]*addressPool{}},
		reservations: map[string]*stock{},
		spotPrices:   map[string]float64{},
		quota:        map[templates.Market]int{},
		used:         map[templates.Market]int{},
		calls:        map[callKey]int{},
		throttled:    map[callKey]int{},
	}
}

// Knobs returns the knobs as they stand.
func (c *Cloud) Knobs() Knobs {
	c.lock()
	defer c.unlock()
	return c.knobs
}

// Tune changes the knobs.
func (c *Cloud) Tune(change func(*Knobs)) {
	c.lock()
	defer c.unlock()
	change(&c.knobs)
}

// OnRunning has f called whenever a machine begins to run. Callbacks are made
// one at a time, in order, on a goroutine of their own, and may use the Cloud.
func (c *Cloud) OnRunning(f func(Machine)) {
	c.lock()
	defer c.unlock()
	c.onRunning = append(c.onRunning, f)
}

// OnGone has f called when a machine that ran is lost to its cluster: as soon
// as it begins to stop or to end, which is when its jobs die.
func (c *Cloud) OnGone(f func(Machine)) {
	c.lock()
	defer c.unlock()
	c.onGone = append(c.onGone, f)
}

// Close releases the calls that hang, and starts no more callbacks.
func (c *Cloud) Close() {
	c.ClearFaults()
	c.lock()
	defer c.unlock()
	c.closed, c.notices = true, nil
}

// lock takes the cloud and brings it up to the present. Each change is made
// as of the time when it was due, so it does not matter how late we look.
func (c *Cloud) lock() {
	c.mu.Lock()
	now := time.Now()
	for len(c.changeQueue) > 0 && !c.changeQueue[0].at.After(now) {
		due := heap.Pop(&c.changeQueue).(change)
		c.now = due.at
		due.apply()
	}
	c.now = now
}

// unlock sees to it that callbacks are made even if nobody looks again.
func (c *Cloud) unlock() {
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.closed || len(c.onRunning)+len(c.onGone) == 0 {
		return
	}
	if len(c.changeQueue) > 0 {
		c.timer = time.AfterFunc(time.Until(c.changeQueue[0].at), func() {
			c.lock()
			c.unlock()
		})
	}
	if len(c.notices) > 0 && !c.notifying {
		c.notifying = true
		go c.deliver()
	}
}

func (c *Cloud) notify(callbacks []func(Machine), m Machine) {
	if c.closed {
		return
	}
	for _, f := range callbacks {
		c.notices = append(c.notices, func() { f(m) })
	}
}

func (c *Cloud) deliver() {
	for {
		c.mu.Lock()
		if len(c.notices) == 0 {
			c.notifying = false
			c.mu.Unlock()
			return
		}
		notice := c.notices[0]
		c.notices = c.notices[1:]
		c.mu.Unlock()
		notice()
	}
}

// after applies a change, with the lock held, once d has passed.
func (c *Cloud) after(d time.Duration, apply func()) {
	if d <= 0 {
		apply()
		return
	}
	c.scheduled++
	heap.Push(&c.changeQueue, change{at: c.now.Add(d), order: c.scheduled, apply: apply})
}

type change struct {
	at    time.Time
	order int
	apply func()
}

// changeQueue is a heap of the changes to come.
type changeQueue []change

func (a changeQueue) Len() int      { return len(a) }
func (a changeQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *changeQueue) Push(x any)   { *a = append(*a, x.(change)) }

func (a changeQueue) Less(i, j int) bool {
	if a[i].at.Equal(a[j].at) {
		return a[i].order < a[j].order
	}
	return a[i].at.Before(a[j].at)
}

func (a *changeQueue) Pop() any {
	last := len(*a) - 1
	c := (*a)[last]
	(*a)[last] = change{}
	*a = (*a)[:last]
	return c
}
