package sim

import (
	"maps"
	"math"
	"time"
)

// Limit is a rate limit, and what one call takes from it. Calls that name the
// same limit share it.
type Limit struct {
	name      string
	size      float64
	perSecond float64
	period    time.Duration
	cost      float64
}

// Bucket is a token bucket that starts full. A call takes one token.
func Bucket(name string, burst int, perSecond float64) Limit {
	return Limit{name: name, size: float64(burst), perSecond: perSecond, cost: 1}
}

// Window allows n calls, and starts afresh at each multiple of the period.
func Window(name string, n int, period time.Duration) Limit {
	return Limit{name: name, size: float64(n), period: period, cost: 1}
}

// Times is the same limit for a call that takes n from it.
func (l Limit) Times(n int) Limit {
	l.cost = float64(n)
	return l
}

// Allow takes from all of the limits, or from none. It is for limits that are
// not known when [Cloud.Serve] is called. A refusal is counted against the call.
func (c *Cloud) Allow(call Call, limits ...Limit) (refusal Answer, ok bool) {
	c.lock()
	defer c.unlock()
	refusal = c.take(call, limits)
	return refusal, refusal.Class == ""
}

// Remaining is what is left of a limit, for the headers that tell it.
func (c *Cloud) Remaining(l Limit) int {
	c.lock()
	defer c.unlock()
	return int(c.meters.level(l, c.now))
}

// CountThrottled records a call that a front end throttled by a rule of its own.
func (c *Cloud) CountThrottled(call Call) {
	c.lock()
	defer c.unlock()
	c.throttled[call.key()]++
}

func (c *Cloud) take(call Call, limits []Limit) (refusal Answer) {
	if !c.knobs.RateLimits {
		return Answer{}
	}
	for _, l := range limits {
		if wait := c.meters.wait(l, c.now); wait > refusal.RetryAfter {
			refusal = throttle(l.name, wait)
		}
	}
	if refusal.Class != "" {
		c.throttled[call.key()]++
		return refusal
	}
	for _, l := range limits {
		c.meters.take(l, c.now)
	}
	return Answer{}
}

// meters holds the limits that are not full.
type meters struct {
	byName  map[string]meter
	sweepAt int
}

type meter struct {
	limit Limit
	level float64
	at    time.Time
}

func (ms *meters) level(l Limit, now time.Time) float64 {
	m, ok := ms.byName[l.name]
	if !ok || l.period > 0 && now.Truncate(l.period).After(m.at) {
		return l.size
	}
	return min(l.size, m.level+l.perSecond*now.Sub(m.at).Seconds())
}

func (ms *meters) wait(l Limit, now time.Time) time.Duration {
	// A client that paces itself exactly must not be refused by rounding.
	const slack = 1e-6
	lack := l.cost - ms.level(l, now)
	switch {
	case lack <= slack:
		return 0
	case l.period > 0:
		return now.Truncate(l.period).Add(l.period).Sub(now)
	}
	return time.Duration(math.Ceil(lack / l.perSecond * float64(time.Second)))
}

func (ms *meters) take(l Limit, now time.Time) {
	if ms.byName == nil {
		ms.byName = map[string]meter{}
	}
	ms.byName[l.name] = meter{l, ms.level(l, now) - l.cost, now}
	// Some limits are per machine, and would pile up.
	if len(ms.byName) > ms.sweepAt {
		maps.DeleteFunc(ms.byName, func(_ string, m meter) bool { return ms.level(m.limit, now) == m.limit.size })
		ms.sweepAt = 2 * len(ms.byName)
	}
}
