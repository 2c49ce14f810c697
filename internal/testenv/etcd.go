package testenv

import (
	"fmt"
	"os/exec"
	"testing"
)

// Etcd is a real etcd of one member on loopback, with its default limits.
type Etcd struct {
	// Addr is "127.0.0.1:" and its clients' port.
	Addr string
	// Stop returns once it has ended. Its data stay.
	Stop func()

	t    testing.TB
	args []string
}

// StartEtcd runs one until the test ends. With a server's identity, it takes
// only TLS from that identity.
func StartEtcd(t testing.TB, identity ...Identity) *Etcd {
	t.Helper()
	e := &Etcd{t: t, Addr: fmt.Sprintf("127.0.0.1:%d", FreePort(t))}
	clients, peers := "http://"+e.Addr, fmt.Sprintf("http://127.0.0.1:%d", FreePort(t))
	for _, id := range identity {
		clients = "https://" + e.Addr
		e.args = []string{"--cert-file", id.CertFile, "--key-file", id.KeyFile, "--trusted-ca-file", id.CertFile, "--client-cert-auth"}
	}
	e.args = append(e.args, "--data-dir", t.TempDir(), "--initial-cluster", "default="+peers,
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers)
	e.Start()
	return e
}

// Start brings a stopped one back on the same port.
func (e *Etcd) Start() {
	e.t.Helper()
	e.Stop = Start(e.t, exec.Command(Peer(e.t, "etcd"), e.args...))
	WaitPort(e.t, e.Addr)
}
