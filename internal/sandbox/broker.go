package sandbox

import (
	"errors"
	"fmt"
	"net"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"
)

// startBroker runs an MQTT broker on loopback, with its files under dir.
func startBroker(dir string) (port int, stop func(), err error) {
	options := &nats.Options{
		ServerName: "sandbox", JetStream: true, StoreDir: dir, // MQTT needs all three
		Host: "127.0.0.1", Port: nats.RANDOM_PORT, NoLog: true, NoSigs: true,
		MQTT: nats.MQTTOpts{Host: "127.0.0.1", Port: nats.RANDOM_PORT},
	}
	server, err := nats.NewServer(options)
	if err != nil {
		return 0, nil, fmt.Errorf("starting the MQTT broker: %w", err)
	}
	server.Start()
	stop = func() {
		server.Shutdown()
		server.WaitForShutdown()
	}
	if !server.ReadyForConnections(30 * time.Second) {
		stop()
		return 0, nil, errors.New("the MQTT broker did not start")
	}
	return options.MQTT.Port, stop, nil
}

func brokerAddress(port int) string { return net.JoinHostPort("127.0.0.1", fmt.Sprint(port)) }
