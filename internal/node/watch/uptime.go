package watch

import (
	"context"
	"sync"
	"time"
)

// uptime tells for how long the watcher has run without a break, such as SIGSTOP
// or a frozen machine makes.
type uptime struct {
	// longestGap is the most time between two readings that is not a break.
	longestGap time.Duration

	mu          sync.Mutex
	since, last time.Time
}

// keep takes readings until ctx ends, so that a slow probe is not taken for a break.
func (u *uptime) keep(ctx context.Context) {
	for ok := true; ok; ok = pause(ctx, u.longestGap/4) {
		u.read()
	}
}

func (u *uptime) read() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	if now.Sub(u.last) > u.longestGap {
		u.since = now
	}
	u.last = now
	return now.Sub(u.since)
}
