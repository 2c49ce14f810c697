package mqtt

import (
	"bytes"
	"container/list"
	"sync"
)

// hostTopics holds what each host's topic should retain, and which topics have yet
// to be published. A topic is queued once, however often it changes, so memory is
// bounded by the number of hosts and the newest value wins.
type hostTopics struct {
	changed signal

	mu      sync.Mutex
	entries map[string]*entry
	queue   list.List // of *entry
	// stale are the retained topics, found on this connection, that belong to no known
	// host.
	stale map[string]bool
}

type entry struct {
	topic string
	// payload is nil for a topic to clear. It is replaced, never changed.
	payload []byte
	// retained says that a broker may hold a message on the topic.
	retained bool
	place    *list.Element // in the queue, or nil
}

func (r *hostTopics) set(topic string, payload []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[topic]
	if e == nil {
		e = &entry{topic: topic}
		r.entries[topic] = e
	}
	if !bytes.Equal(e.payload, payload) {
		e.payload = payload
		r.enqueue(e)
	}
}

func (r *hostTopics) forget(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := r.entries[topic]; {
	case e == nil || e.payload == nil:
	case e.retained:
		e.payload = nil
		r.enqueue(e)
	default:
		r.queue.Remove(e.place)
		delete(r.entries, topic)
	}
}

// restart queues every topic for a new connection, whose broker may have lost them
// all.
func (r *hostTopics) restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.stale)
	for _, e := range r.entries {
		r.enqueue(e)
	}
}

// found notes that the broker retains a topic, and has it cleared if no host is known for it.
func (r *hostTopics) found(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[topic]; e != nil {
		e.retained = true
		return
	}
	r.stale[topic] = true
	r.entries[topic] = &entry{topic: topic, retained: true}
	r.enqueue(r.entries[topic])
}

func (r *hostTopics) countStale() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.stale)
}

// next takes the topic that has waited longest.
func (r *hostTopics) next() (topic string, payload []byte, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queue.Len() == 0 {
		return "", nil, false
	}
	e := r.queue.Remove(r.queue.Front()).(*entry)
	e.place, e.retained = nil, true
	return e.topic, e.payload, true
}

// cleared drops a topic that the broker has cleared, unless it is in use again.
func (r *hostTopics) cleared(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[topic]; e != nil && e.payload == nil && e.place == nil {
		delete(r.entries, topic)
	}
}

func (r *hostTopics) enqueue(e *entry) {
	if e.place == nil {
		e.place = r.queue.PushBack(e)
		r.changed.raise()
	}
}
