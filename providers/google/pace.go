package google

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// maxInlineWait is the longest that a call waits for its turn. Beyond it, the
// caller is told when to come back.
const maxInlineWait = 10 * time.Second

// group is a set of methods that share a rate limit.
type group string

const (
	reads          group = "reads"
	writes         group = "writes"
	listings       group = "listings"
	operationReads group = "operation reads"
)

// bucket is what Google counts calls by. The region is empty for global methods.
type bucket struct {
	group  group
	region string
}

// pacer keeps each bucket within its limit, which Google resets as each minute begins.
type pacer struct {
	perMinute int

	mu     sync.Mutex
	minute time.Time
	used   map[bucket]int
	late   map[bucket]int // sent so late that they may arrive in the next minute
}

func (p *pacer) wait(ctx context.Context, b bucket) *providers.Error {
	for {
		wait := p.take(b)
		if wait == 0 {
			return nil
		}
		if wait > maxInlineWait {
			return paced(wait, "this minute's %d %s are used up", p.perMinute, b.group)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// take counts a call, or says how long it is until one can be made.
func (p *pacer) take(b bucket) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now() // under the lock, or a late caller could turn the minute back
	if minute := now.Truncate(time.Minute); !minute.Equal(p.minute) {
		p.used = map[bucket]int{}
		if minute.Sub(p.minute) == time.Minute {
			maps.Copy(p.used, p.late)
		}
		p.minute, p.late = minute, map[bucket]int{}
	}
	left := untilNextMinute(now)
	if p.used[b] >= p.perMinute {
		return left
	}
	p.used[b]++
	if left < time.Second && p.late[b] < maxCallsInFlight {
		p.late[b]++
	}
	return 0
}

func untilNextMinute(now time.Time) time.Duration {
	return now.Truncate(time.Minute).Add(time.Minute).Sub(now)
}

// Google's limits on bulk inserts.
const (
	maxBulkCount      = 5000
	maxBulkOperations = 10
	maxBeingCreated   = 8000
)

// bulkPollInterval is how often running bulk inserts are read while a launch waits for one to end.
const bulkPollInterval = 2 * time.Second

// bulkLimiter counts the bulk inserts that are running, by launch token.
type bulkLimiter struct {
	mu      sync.Mutex
	running map[string]bulkInsert
	polled  time.Time
}

type bulkInsert struct {
	count int
	// operation is zero until Google has answered.
	operation resource
}

// acquire takes a slot for a launch, if one is free. A repeat keeps its slot.
func (g *bulkLimiter) acquire(token string, count int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, ok := g.running[token]; ok {
		return true
	}
	total := count
	for _, b := range g.running {
		total += b.count
	}
	if len(g.running) >= maxBulkOperations || total > maxBeingCreated {
		return false
	}
	g.put(token, bulkInsert{count: count})
	return true
}

// record counts a bulk insert that is known to be running, even above the limits.
func (g *bulkLimiter) record(token string, b bulkInsert) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.put(token, b)
}

func (g *bulkLimiter) put(token string, b bulkInsert) {
	if g.running == nil {
		g.running = map[string]bulkInsert{}
	}
	g.running[token] = b
}

func (g *bulkLimiter) release(token string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.running, token)
}

// due gives the bulk inserts to poll now. Many launches may be waiting, so it
// gives them to only one caller in each interval.
func (g *bulkLimiter) due(now time.Time) map[string]bulkInsert {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Sub(g.polled) < bulkPollInterval {
		return nil
	}
	g.polled = now
	due := maps.Clone(g.running)
	maps.DeleteFunc(due, func(_ string, b bulkInsert) bool { return b.operation == resource{} })
	return due
}

func paced(retryAfter time.Duration, format string, args ...any) *providers.Error {
	return &providers.Error{Class: providers.Throttle, Paced: true, RetryAfter: retryAfter, Message: fmt.Sprintf(format, args...)}
}

func sleep(ctx context.Context, d time.Duration) *providers.Error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return providers.AsError(ctx.Err())
	}
}
