package mqtt

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// mood is how a fake broker behaves.
type mood int

const (
	well    mood = iota
	absent       // refuses connections
	mute         // accepts them and never answers
	stalled      // completes the handshake and acknowledges nothing
	slow         // takes 10 ms over each message
	private      // denies subscriptions
)

// fakeBroker has the faults that mosquitto cannot be asked for. It runs on
// in-memory pipes, in virtual time.
type fakeBroker struct {
	mu       sync.Mutex
	mood     mood
	received []*packets.PublishPacket
}

func (b *fakeBroker) set(m mood) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mood = m
}

func (b *fakeBroker) is(m mood) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mood == m
}

func (b *fakeBroker) dial(_ context.Context, _, address string) (net.Conn, error) {
	if b.is(absent) || address == "dead:1883" {
		return nil, errors.New("connection refused")
	}
	client, server := net.Pipe()
	// A pipe has no buffer, where a socket has.
	backlog := make(chan packets.ControlPacket, 4*window)
	go func() {
		defer close(backlog)
		for {
			packet, err := packets.ReadPacket(server)
			if err != nil {
				return
			}
			backlog <- packet
		}
	}()
	go func() {
		for packet := range backlog {
			if reply := b.answer(packet); reply != nil && !b.is(mute) && reply.Write(server) != nil {
				return
			}
		}
	}()
	return client, nil
}

func (b *fakeBroker) answer(packet packets.ControlPacket) packets.ControlPacket {
	header := func(kind byte) packets.FixedHeader { return packets.FixedHeader{MessageType: kind} }
	switch p := packet.(type) {
	case *packets.ConnectPacket:
		return packets.NewControlPacket(packets.Connack)
	case *packets.PingreqPacket:
		return packets.NewControlPacket(packets.Pingresp)
	case *packets.SubscribePacket:
		if b.is(private) {
			p.Qoss = []byte{subscriptionRefused}
		}
		return &packets.SubackPacket{FixedHeader: header(packets.Suback), MessageID: p.MessageID, ReturnCodes: p.Qoss}
	case *packets.UnsubscribePacket:
		return &packets.UnsubackPacket{FixedHeader: header(packets.Unsuback), MessageID: p.MessageID}
	case *packets.PublishPacket:
		if b.is(slow) {
			time.Sleep(10 * time.Millisecond)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.received = append(b.received, p)
		if b.mood != stalled {
			return &packets.PubackPacket{FixedHeader: header(packets.Puback), MessageID: p.MessageID}
		}
	}
	return nil
}

// take describes the messages received since the last call, on topics that contain part.
func (b *fakeBroker) take(part string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var got []string
	for _, p := range b.received {
		if strings.Contains(p.TopicName, part) {
			got = append(got, describe(p.TopicName, p.Payload))
		}
	}
	b.received = nil
	return got
}

// describe gives an error's ID, a host's instance and state, or a status.
func describe(topic string, payload []byte) string {
	var m struct{ ID, InstanceID, State string }
	switch {
	case len(payload) == 0:
		return topic[strings.LastIndex(topic, "/")+1:] + " cleared"
	case json.Unmarshal(payload, &m) != nil:
		return string(payload)
	case m.ID != "":
		return m.ID
	}
	return m.InstanceID + " " + m.State
}

// run runs a publisher until stop is called or the test ends.
func run(t testing.TB, p *Publisher) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// pass lets virtual time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
