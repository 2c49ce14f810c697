package process_test

import (
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// overhear gives all that a broker passes on from now, and what it has retained.
func (r *rig) overhear(broker *testenv.Mosquitto) *transcript {
	heard := &transcript{}
	subscriber := exec.Command(testenv.Peer(r, "mosquitto_sub"), "-h", "127.0.0.1", "-p", broker.Port, "-v", "-t", "#")
	subscriber.Stdout = heard
	testenv.Start(r, subscriber)
	return heard
}

func TestACycleInWhichNothingChangedPublishesNothing(t *testing.T) {
	var heard *transcript
	r, _ := working(t, func(r *rig) {
		broker := testenv.StartMosquitto(t, false)
		r.Settings["MQTT_BROKER_HOST"], heard = broker.Addr, r.overhear(broker)
	})
	var snapshots atomic.Int32
	r.gate.Store(new(func(point string) bool {
		if point == "after DescribeInstances" {
			snapshots.Add(1)
		}
		return true
	}))
	r.await("all is told", func() bool {
		return snapshots.Load() > 2 && strings.Count(heard.String(), `"state":"allocated","providerStatus":"running"`) >= 3
	})
	before, until := heard.String(), snapshots.Load()+10
	r.await("it has gone round", func() bool { return snapshots.Load() >= until })
	if since := strings.TrimPrefix(heard.String(), before); since != "" {
		t.Errorf("it published %s", since)
	}
}
