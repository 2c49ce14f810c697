package lsf

import (
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

// jobSummary collects, as the jobs are read, what an observation needs of them.
type jobSummary struct {
	*policy
	now     time.Time
	classes map[request]*class
	// waiting are the pending jobs, in blocks, so that none is copied as they grow.
	waiting [][]run

	// These are what the jobs that have started take.
	loads    map[string]*load
	slots    map[consumer]int
	elements map[string]int

	// wanted says that some pending job is in a queue that borrows, and arrays that one
	// of those is an array.
	wanted, arrays bool
	// lastText and lastTime are a time as last read. Neighbours often share one.
	lastText string
	lastTime time.Time
}

// class is all the jobs with one request, which is worked out once.
type class struct {
	request
	// like is a job of this class, with no ID, count or time.
	like    scheduler.Job
	others  []resreq.Usage
	borrows bool

	// These are set once the cluster's limits are known.
	resolved, servable bool
	claims             ration.Claims
}

// run is a pending job, or neighbouring elements of an array that are alike.
type run struct {
	*class
	id                 string
	first, step, count int
	since              time.Time
	// notBefore is set only while it lies ahead.
	notBefore *time.Time
}

// consumer is a queue, a user, or a user in a queue.
type consumer struct{ queue, user string }

func (c consumer) String() string {
	switch {
	case c.user == "":
		return "queue " + c.queue
	case c.queue == "":
		return "user " + c.user
	}
	return "user " + c.user + " in queue " + c.queue
}

// load is what runs on a host.
type load struct {
	jobs, slots, memMB, gpus int
	exclusive, unread        bool
}

func newJobSummary(p *policy, now time.Time) *jobSummary {
	return &jobSummary{
		policy: p, now: now, classes: map[request]*class{},
		loads: map[string]*load{}, slots: map[consumer]int{}, elements: map[string]int{},
	}
}

func (c *jobSummary) add(j *job) {
	switch {
	case j.pending():
		c.addPending(j)
	case !j.finished():
		c.addStarted(j)
	}
}

func (c *jobSummary) classOf(r request) *class {
	k := c.classes[r]
	if k == nil {
		k = &class{request: r, borrows: len(c.queue(r.queue).Hosts) > 0}
		var err error
		k.like, k.others, err = c.size(&r)
		if err != nil {
			k.like = scheduler.Job{Slots: 1, Blocked: "it cannot be read: " + err.Error()}
		}
		k.like.Queue = r.queue
		c.classes[r] = k
	}
	return k
}

func (c *jobSummary) addStarted(j *job) {
	k, total := c.classOf(j.request), 0
	for host, slots := range j.slotsByHost() {
		l := c.loads[host]
		if l == nil {
			l = new(load)
			c.loads[host] = l
		}
		l.jobs++
		l.slots += slots
		l.memMB += slots*k.like.MemMB + k.like.HostMemMB
		l.gpus += k.like.GPUs
		l.exclusive = l.exclusive || j.exclusive
		l.unread = l.unread || k.like.Blocked != ""
		total += slots
	}
	for _, who := range k.consumers() {
		c.slots[who] += total
	}
	if j.index > 0 {
		c.elements[j.id]++
	}
}

func (r *request) consumers() [3]consumer {
	return [...]consumer{{queue: r.queue}, {user: r.user}, {r.queue, r.user}}
}

// clockSlack allows for a management host whose clock is ahead of ours.
const clockSlack = 24 * time.Hour

func (c *jobSummary) addPending(j *job) {
	j.held = j.status == "PSUSP"
	if j.status == "FWD_PEND" && j.forwardedTo == "" {
		j.forwardedTo = "another cluster"
	}
	if j.submitted != c.lastText {
		c.lastText, c.lastTime = j.submitted, readTime(j.submitted, c.now.Add(clockSlack), -1)
	}
	r := run{class: c.classOf(j.request), first: j.index, count: 1, since: c.lastTime}
	if j.notBefore != "" && !r.since.IsZero() {
		if t := readTime(j.notBefore, r.since.Add(-clockSlack), +1); t.After(c.now) {
			r.notBefore = &t
		} else if t.After(r.since) {
			r.since = t
		}
	}
	c.wanted = c.wanted || r.borrows
	c.arrays = c.arrays || (r.borrows && j.index > 0)

	const blockSize = 1024
	n := len(c.waiting) - 1
	if n >= 0 && c.waiting[n][len(c.waiting[n])-1].extend(j.id, &r) {
		return
	}
	if n < 0 || len(c.waiting[n]) == blockSize {
		c.waiting, n = append(c.waiting, make([]run, 0, blockSize)), n+1
	}
	r.id = strings.Clone(j.id) // a substring would keep its whole line in memory
	c.waiting[n] = append(c.waiting[n], r)
}

// extend adds the next element of the same array to the run, if it is alike and its
// index continues the sequence.
func (r *run) extend(id string, next *run) bool {
	if r.first <= 0 || r.id != id || r.class != next.class || (r.notBefore == nil) != (next.notBefore == nil) {
		return false
	}
	if r.count == 1 {
		r.step = next.first - r.first
	}
	if r.step <= 0 || next.first != r.first+r.count*r.step {
		return false
	}
	r.count++
	return true
}

// addLoad adds what the jobs use to what bhosts said of a host. The two were read at
// different times, so the busier reading counts.
func (c *jobSummary) addLoad(h *scheduler.Host) {
	var l load
	if found := c.loads[key(h.Name)]; found != nil {
		l = *found
	}
	if l.slots >= h.UsedSlots && !l.unread {
		h.UsedMemMB, h.UsedGPUs = &l.memMB, &l.gpus
	}
	h.UsedSlots, h.Exclusive = max(h.UsedSlots, l.slots), h.Exclusive || l.exclusive
	h.Jobs = max(l.jobs, min(h.UsedSlots, 1))
}
