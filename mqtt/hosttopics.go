package mqtt

import (
	"bytes"
	"container/list"
	"sync"
)

// roster holds what each host's topic should retain, and which of them the
// broker has yet to be told. A topic waits in line once, however often it
// changes, so memory is bounded by the hosts and the newest value wins.
type roster struct {
	changed signal

	mu      sync.Mutex
	entries map[string]*entry
	line    list.List // of *entry
	// leftovers are the unknown topics found on this connection.
	leftovers map[string]bool
}

type entry struct {
	topic string
	// payload is nil for a topic to clear. It is replaced, never changed.
	payload []byte
	// retained says that a broker may hold a message on the topic.
	retained bool
	place    *list.Element // in the line, or nil
}

func (r *roster) set(topic string, payload []byte) {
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

func (r *roster) forget(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := r.entries[topic]; {
	case e == nil || e.payload == nil:
	case e.retained:
		e.payload = nil
		r.enqueue(e)
	default:
		r.line.Remove(e.place)
		delete(r.entries, topic)
	}
}

// restart puts every topic in line for a new connection, whose broker may have lost them all.
func (r *roster) restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.leftovers)
	for _, e := range r.entries {
		r.enqueue(e)
	}
}

// found notes that the broker retains a topic, and has it cleared if no host is known for it.
func (r *roster) found(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[topic]; e != nil {
		e.retained = true
		return
	}
	r.leftovers[topic] = true
	r.entries[topic] = &entry{topic: topic, retained: true}
	r.enqueue(r.entries[topic])
}

func (r *roster) countLeftovers() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.leftovers)
}

// next takes the topic that has waited longest.
func (r *roster) next() (topic string, payload []byte, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.line.Len() == 0 {
		return "", nil, false
	}
	e := r.line.Remove(r.line.Front()).(*entry)
	e.place, e.retained = nil, true
	return e.topic, e.payload, true
}

// cleared drops a topic that the broker has cleared, unless it is in use again.
func (r *roster) cleared(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[topic]; e != nil && e.payload == nil && e.place == nil {
		delete(r.entries, topic)
	}
}

func (r *roster) enqueue(e *entry) {
	if e.place == nil {
		e.place = r.line.PushBack(e)
		r.changed.raise()
	}
}
