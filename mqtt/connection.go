package mqtt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const (
	connectLimit = 5 * time.Second
	writeLimit   = 5 * time.Second
	ackLimit     = 30 * time.Second
	keepAlive    = 20 * time.Second
	// disconnectMillis is how long paho may take to send DISCONNECT.
	disconnectMillis = 250

	firstRetry = 100 * time.Millisecond
	// stableAfter is how long a connection must last to count as a recovery.
	stableAfter = 10 * time.Second

	mqtt311     = 4
	atMostOnce  = 0
	atLeastOnce = 1
	// subscriptionRefused is what a SUBACK has in place of a QoS.
	subscriptionRefused = 0x80
)

var errRefused = errors.New("the broker refused the subscription")

// DialFunc opens a connection to a broker, like [net.Dialer.DialContext].
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// dialer says how to connect.
type dialer struct {
	dial     DialFunc
	security Security
	clientID string
	// will is the topic that turns offline when the connection breaks, if any.
	will string
}

// connection is one clean session, which is never resumed. paho's own
// reconnecting resends in no fixed order, so each has a client of its own.
type connection struct {
	client paho.Client
	socket net.Conn
	// alive ends when the connection does, and its cause says why.
	alive context.Context
	fail  context.CancelCauseFunc
}

// connect gives up when ctx ends, but the connection that it returns outlives
// ctx. Messages are handed to receive one at a time, in order.
func (d dialer) connect(ctx context.Context, broker string, receive func(*connection, paho.Message)) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectLimit, fmt.Errorf("no answer within %s", connectLimit))
	defer cancel()
	dial := d.dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	tlsConfig, password, err := d.security.load()
	if err != nil {
		return nil, err
	}
	socket, err := dial(ctx, "tcp", broker)
	if err != nil {
		return nil, err
	}
	stream, err := encrypt(ctx, socket, broker, tlsConfig)
	if err != nil {
		return nil, err
	}

	c := &connection{socket: socket}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	// Closing the socket is the only way to interrupt paho.
	context.AfterFunc(c.alive, func() { socket.Close() })

	options := paho.NewClientOptions().
		SetClientID(d.clientID).
		SetUsername(d.security.User).
		SetPassword(password).
		SetProtocolVersion(mqtt311).
		SetAutoReconnect(false).
		SetKeepAlive(keepAlive).
		SetWriteTimeout(writeLimit).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return stream, nil }).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.fail(err) }).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) { receive(c, m) })
	options.Servers = []*url.URL{{Scheme: "tcp", Host: broker}}
	if d.will != "" {
		options.SetWill(d.will, offline, atLeastOnce, true)
	}
	c.client = paho.NewClient(options)

	spare := context.AfterFunc(ctx, func() { c.fail(context.Cause(ctx)) })
	handshake := c.client.Connect()
	handshake.Wait()
	if inTime := spare(); !inTime {
		c.fail(context.Cause(ctx))
	}
	if err := c.await(handshake); err != nil {
		c.close()
		return nil, d.security.explain(err)
	}
	return c, nil
}

// await waits for the broker's acknowledgement. Any failure ends the connection.
func (c *connection) await(token paho.Token) error {
	limit := time.NewTimer(ackLimit)
	defer limit.Stop()
	select {
	case <-token.Done():
		if token.Error() == nil {
			return nil
		}
		c.fail(token.Error())
	case <-limit.C:
		c.fail(fmt.Errorf("no acknowledgement within %s", ackLimit))
	case <-c.alive.Done():
	}
	return context.Cause(c.alive)
}

// subscribe returns errRefused, and leaves the connection up, where the broker denies the filter.
func (c *connection) subscribe(filter string, qos byte) error {
	token := c.client.Subscribe(filter, qos, nil)
	if err := c.await(token); err != nil {
		return err
	}
	if granted, ok := token.(*paho.SubscribeToken); ok && granted.Result()[filter] == subscriptionRefused {
		return fmt.Errorf("%w to %s", errRefused, filter)
	}
	return nil
}

// close sends DISCONNECT on a healthy connection. A failed one is just dropped, so
// that the broker publishes the will.
func (c *connection) close() {
	if c.alive.Err() != nil {
		c.socket.Close()
	}
	c.client.Disconnect(disconnectMillis)
	c.fail(net.ErrClosed)
}

// redial runs session again and again until ctx ends, backing off up to
// longest. It logs an outage when it begins and when its cause changes.
func redial(ctx context.Context, log *slog.Logger, longest time.Duration, session func() error) {
	wait, logged := firstRetry, ""
	for {
		began := time.Now()
		err := session()
		if ctx.Err() != nil {
			return
		}
		_, wasUp := errors.AsType[lostError](err)
		if wasUp && time.Since(began) >= stableAfter {
			wait = firstRetry
		}
		if cause := rootCause(err); wasUp || cause != logged {
			log.Warn("no MQTT broker; will keep trying", "error", err)
			logged = cause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			wait = min(2*wait, longest)
		}
	}
}

// lostError is the end of a connection that had been up.
type lostError struct {
	broker string
	cause  error
}

func (e lostError) Error() string { return fmt.Sprintf("lost %s: %v", e.broker, e.cause) }

// rootCause leaves out what differs at every try, such as the local port.
func rootCause(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}
