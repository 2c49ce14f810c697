package mqtt

import "sync"

// outboxLimit is how many errors wait for a broker. Older ones give way.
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

// letter is an encoded error.
type letter struct {
	id, topic string
	payload   []byte
}

// outbox holds errors, in order, until a broker has acknowledged them.
type outbox struct {
	added signal

	mu      sync.Mutex
	letters []*letter
	dropped int
}

func (o *outbox) add(l *letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.letters) == outboxLimit {
		o.shift()
		o.dropped++
	}
	o.letters = append(o.letters, l)
	o.added.raise()
}

// first returns the oldest letter or nil, and how many were dropped since the last call.
func (o *outbox) first() (oldest *letter, dropped int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.letters) > 0 {
		oldest = o.letters[0]
	}
	dropped, o.dropped = o.dropped, 0
	return oldest, dropped
}

// remove takes out the letter that first gave, now that it is delivered.
func (o *outbox) remove(l *letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.letters[0] == l {
		o.shift()
	} else {
		o.dropped-- // it gave way while in flight, yet it arrived
	}
}

func (o *outbox) shift() {
	o.letters[0] = nil
	o.letters = o.letters[1:]
}
