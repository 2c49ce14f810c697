package mqtt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

// mosquitto is a real broker on loopback, with Eclipse's own clients.
type mosquitto struct {
	*testenv.Mosquitto
	t testing.TB
}

func startMosquitto(t testing.TB, persistent bool) *mosquitto {
	t.Helper()
	return &mosquitto{testenv.StartMosquitto(t, persistent), t}
}

func (m *mosquitto) client(program string, args ...string) *exec.Cmd {
	return exec.Command(testenv.Peer(m.t, program), append([]string{"-h", "127.0.0.1", "-p", m.Port, "-q", "1"}, args...)...)
}

func (m *mosquitto) publish(args ...string) {
	m.t.Helper()
	if output, err := m.client("mosquitto_pub", args...).CombinedOutput(); err != nil {
		m.t.Fatalf("mosquitto_pub: %v\n%s", err, output)
	}
}

// subscribe returns, once mosquitto_sub has subscribed, a description of each message that it prints.
func (m *mosquitto) subscribe(filter string, args ...string) <-chan string {
	m.t.Helper()
	m.publish("-r", "-t", "ready", "-m", "ready")
	out, in, err := os.Pipe()
	if err != nil {
		m.t.Fatal(err)
	}
	defer in.Close()
	cmd := m.client("mosquitto_sub", append(args, "-F", "%t %p", "-t", filter, "-t", "ready")...)
	cmd.Stdout = in
	testenv.Start(m.t, cmd)

	messages, ready := make(chan string, outboxLimit), make(chan string, 10)
	go func() {
		defer out.Close()
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if topic, payload, _ := strings.Cut(lines.Text(), " "); topic == "ready" {
				ready <- payload
			} else {
				messages <- describe(topic, []byte(payload))
			}
		}
	}()
	receive(m.t, ready, 1)
	return messages
}

// retained describes, in order, all that the broker retains under a filter.
func (m *mosquitto) retained(filter string) []string {
	m.t.Helper()
	// They precede "ready". At QoS 1 mosquitto would drop all but the first thousand.
	messages := m.subscribe(filter, "-q", "0")
	return slices.Sorted(slices.Values(receive(m.t, messages, len(messages))))
}

// publisher returns a publisher of the cluster "lab", and the IDs that it delivers.
func (m *mosquitto) publisher() (*Publisher, <-chan string) {
	delivered := make(chan string, outboxLimit)
	return NewPublisher(Options{Brokers: []string{m.Addr}, Cluster: "lab", Delivered: func(id string) { delivered <- id }}), delivered
}

func receive(t testing.TB, messages <-chan string, n int) (got []string) {
	t.Helper()
	for deadline := time.After(patience); len(got) < n; {
		select {
		case m := <-messages:
			got = append(got, m)
		case <-deadline:
			t.Fatalf("got %d messages of %d: %q", len(got), n, got)
		}
	}
	return got
}

// settle waits until the publisher holds exactly n topics and has sent them all.
func settle(t testing.TB, p *Publisher, n int) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		p.hosts.mu.Lock()
		settled := len(p.hosts.entries) == n && p.hosts.queue.Len() == 0
		p.hosts.mu.Unlock()
		if settled {
			return
		}
	}
	t.Fatal("the publisher did not settle")
}

func TestMosquittoSubGetsErrorsInOrderAcrossARestart(t *testing.T) {
	t.Parallel()
	m := startMosquitto(t, true)
	messages := m.subscribe("ebroker/lab/errors/#", "-c", "-i", "watcher")
	p, delivered := m.publisher()
	run(t, p)

	want := raise(p, 1, 50)
	got := receive(t, messages, 50)
	same(t, "delivered", receive(t, delivered, 50), want...)
	m.Stop()
	want = append(want, raise(p, 51, 300)...)
	m.Start()
	want = append(want, raise(p, 301, 350)...)

	// The broker may repeat what the subscriber had yet to acknowledge.
	for len(got) < len(want) {
		if id := receive(t, messages, 1)[0]; !slices.Contains(got[:50], id) {
			got = append(got, id)
		}
	}
	same(t, "received", got, want...)
	same(t, "delivered", receive(t, delivered, 300), want[50:]...)
}

func TestMosquittoGetsItsHostsBackAfterLosingThem(t *testing.T) {
	t.Parallel()
	m := startMosquitto(t, false)
	p, _ := m.publisher()
	p.Host(host(1, "allocated"))
	p.Host(Host{Provider: "a/+", InstanceID: "#\x00", State: "booting"})
	p.Host(host(3, "done"))
	stop := run(t, p)
	receive(t, m.subscribe("ebroker/lab/hosts/+/+"), 3)

	m.Stop()
	p.Forget("aws", "i-3")
	m.Start()
	same(t, "status", receive(t, m.subscribe("ebroker/lab/status"), 1), "online")
	stop()
	same(t, "retained", m.retained("ebroker/lab/#"), "#\x00 booting", "i-1 allocated", "offline")
}

func TestMosquittoIsClearedOfAnEarlierRunsHosts(t *testing.T) {
	t.Parallel()
	// Both are more than mosquitto queues for a subscriber by default.
	const before, after = 4000, 1500
	m := startMosquitto(t, false)
	m.publish("-r", "-t", "ebroker/other/hosts/aws/i-1", "-m", "another cluster's")
	var want []string
	for _, hosts := range []int{before, after} {
		p, _ := m.publisher()
		want = nil
		for n := range hosts {
			p.Host(host(n, "allocated"))
			want = append(want, fmt.Sprintf("i-%d allocated", n))
		}
		stop := run(t, p)
		settle(t, p, hosts)
		stop()
	}
	want = append(want, "another cluster's")
	slices.Sort(want)
	same(t, "retained", m.retained("ebroker/+/hosts/#"), want...)
}

func TestMosquittoPublishesTheWill(t *testing.T) {
	t.Parallel()
	m := startMosquitto(t, false)
	status := m.subscribe("ebroker/lab/status")
	sockets := make(chan net.Conn, 1)
	dialled := false
	run(t, NewPublisher(Options{
		Brokers: []string{m.Addr},
		Cluster: "lab",
		Dial: func(_ context.Context, network, address string) (net.Conn, error) {
			if dialled {
				return nil, errors.New("the daemon is dead")
			}
			socket, err := net.Dial(network, address)
			dialled = true
			sockets <- socket
			return socket, err
		},
	}))
	same(t, "status", receive(t, status, 1), "online")
	(<-sockets).Close()
	same(t, "status", receive(t, status, 1), "offline")
	same(t, "retained", m.retained("ebroker/lab/status"), "offline")
}

func TestFollowSurvivesARestartOfMosquitto(t *testing.T) {
	t.Parallel()
	m := startMosquitto(t, false)
	events := make(chan string, 100)
	options := FollowOptions{
		Brokers:  []string{"dead:1883", m.Addr},
		Cluster:  "lab",
		Provider: "aws",
		Subscribed: func() []Error {
			events <- "subscribed"
			return []Error{{ID: "stored"}}
		},
	}
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != m.Addr {
			return nil, errors.New("connection refused")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	enough := errors.New("enough")
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		events <- fmt.Sprint(Follow(t.Context(), options, func(e Error) error {
			if e.ID == "e8" {
				return enough
			}
			events <- e.ID
			return nil
		}))
	})
	same(t, "at first", receive(t, events, 2), "subscribed", "stored")

	p, delivered := m.publisher()
	run(t, p)
	m.publish("-t", "ebroker/lab/errors/aws", "-m", "not JSON")
	raise(p, 1, 2) // odd ones are another provider's
	raise(p, 2, 4)
	same(t, "live", receive(t, events, 2), "e2", "e4")
	receive(t, delivered, 5)

	m.Stop()
	m.Start()
	same(t, "after the restart", receive(t, events, 1), "subscribed")
	raise(p, 5, 8)
	same(t, "live again", receive(t, events, 2), "e6", enough.Error())
}

// BenchmarkHosts publishes 100,000 retained hosts to mosquitto.
func BenchmarkHosts(b *testing.B) {
	const hosts = 100_000
	m := startMosquitto(b, false)
	for b.Loop() {
		p, _ := m.publisher()
		for n := range hosts {
			p.Host(host(n, "allocated"))
		}
		stop := run(b, p)
		settle(b, p, hosts)
		stop()
	}
	b.ReportMetric(float64(hosts*b.N)/b.Elapsed().Seconds(), "hosts/s")
}
