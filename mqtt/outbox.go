package mqtt

import "sync"

// outboxLimit is how many errors wait for a broker. Beyond it the oldest are
// dropped.
const outboxLimit = 10_000

// signal wakes one goroutine, and remembers being raised while that is busy.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// queuedError is an encoded error.
type queuedError struct {
	id, topic string
	payload   []byte
}

// outbox holds errors, in order, until a broker has acknowledged them.
type outbox struct {
	added signal

	mu      sync.Mutex
	queued  []*queuedError
	dropped int
}

func (o *outbox) add(l *queuedError) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queued) == outboxLimit {
		o.shift()
		o.dropped++
	}
	o.queued = append(o.queued, l)
	o.added.raise()
}

// first returns the oldest error or nil, and how many were dropped since the last
// call.
func (o *outbox) first() (oldest *queuedError, dropped int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queued) > 0 {
		oldest = o.queued[0]
	}
	dropped, o.dropped = o.dropped, 0
	return oldest, dropped
}

// remove takes out the error that first gave, now that it is delivered.
func (o *outbox) remove(l *queuedError) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queued[0] == l {
		o.shift()
	} else {
		o.dropped-- // it was counted as dropped while in flight, but it arrived
	}
}

func (o *outbox) shift() {
	o.queued[0] = nil
	o.queued = o.queued[1:]
}
