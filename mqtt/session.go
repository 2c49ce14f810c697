package mqtt

import (
	"context"
	"errors"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

// The statuses.
const (
	online  = "online"
	offline = "offline"
)

const (
	// window is how many hosts are in flight at once, and so the most that an
	// error ever waits behind.
	window = 256
	// stopLimit bounds a clean stop. After it the will says "offline" for us.
	stopLimit = 2 * time.Second
)

// session is a publisher's work on one connection. Errors and hosts have a
// goroutine each. Both end when the connection fails, or when the publisher is
// stopping and they have nothing left to send.
type session struct {
	*Publisher
	conn     *connection
	stopping <-chan struct{}
	// grace is how long errors wait at first.
	grace time.Duration
}

// run returns why the connection failed, or nil after a clean stop.
func (s session) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopLimit):
			s.conn.fail(errors.New("too slow to stop"))
		case <-s.conn.alive.Done():
		}
	})()

	if err := s.setStatus(online); err != nil {
		return err
	}
	var senders sync.WaitGroup
	senders.Go(s.sendErrors)
	senders.Go(s.sendHosts)
	senders.Wait()
	return s.setStatus(offline)
}

func (s session) setStatus(status string) error {
	if s.conn.alive.Err() != nil {
		return context.Cause(s.conn.alive)
	}
	return s.conn.await(s.conn.client.Publish(statusTopic(s.options.Cluster), atLeastOnce, true, status))
}

// idle waits for more work, and reports whether there may be some.
func (s session) idle(more signal) bool {
	select {
	case <-more:
		return true
	case <-s.stopping:
		return len(more) > 0
	case <-s.conn.alive.Done():
		return false
	}
}

// sendErrors has one error in flight at a time. A broken connection can then
// repeat only the last, and no subscriber sees an error after a newer one.
func (s session) sendErrors() {
	select {
	case <-time.After(s.grace):
	case <-s.stopping:
	case <-s.conn.alive.Done():
		return
	}
	for {
		l, dropped := s.errors.first()
		if dropped > 0 {
			s.log.Warn("too many errors waited for the MQTT broker; the oldest were not published", "dropped", dropped)
		}
		if l == nil {
			if !s.idle(s.errors.added) {
				return
			}
			continue
		}
		if s.conn.await(s.conn.client.Publish(l.topic, atLeastOnce, false, l.payload)) != nil {
			return
		}
		s.errors.remove(l)
		if s.options.Delivered != nil {
			s.options.Delivered(l.id)
		}
	}
}

func (s session) sendHosts() {
	s.hosts.restart()
	// A broker sends only so many retained messages at once, so ask again until no new
	// stale topic turns up.
	for known := -1; ; {
		if found := s.hosts.countStale(); found > known {
			known = found
			if s.askForRetained() != nil {
				return
			}
		} else if !s.idle(s.hosts.changed) {
			return
		}
		if s.flushHosts() != nil {
			return
		}
	}
}

// askForRetained has the broker send its retained hosts, which go to
// hostTopics.found. The subscription is brief, so that what we publish does not come
// back.
func (s session) askForRetained() error {
	filter := hostFilter(s.options.Cluster)
	err := s.conn.subscribe(filter, atMostOnce)
	if errors.Is(err, errRefused) {
		s.log.Warn("cannot clear hosts that an earlier run left at the MQTT broker; let ebrokerd read them", "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	return s.conn.await(s.conn.client.Unsubscribe(filter))
}

// flushHosts returns when the broker has acknowledged every change.
func (s session) flushHosts() error {
	type flight struct {
		ack    paho.Token
		topic  string
		clears bool
	}
	var flights []flight
	for {
		if len(flights) < window {
			if topic, payload, ok := s.hosts.next(); ok {
				flights = append(flights, flight{s.conn.client.Publish(topic, atLeastOnce, true, payload), topic, payload == nil})
				if s.conn.alive.Err() == nil {
					continue
				}
			}
		}
		if len(flights) == 0 {
			return nil
		}
		if err := s.conn.await(flights[0].ack); err != nil {
			return err
		}
		if flights[0].clears {
			s.hosts.cleared(flights[0].topic)
		}
		flights = flights[1:]
	}
}
