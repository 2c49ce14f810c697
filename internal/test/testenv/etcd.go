package testenv

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// Etcd is a real etcd of one member on loopback, with its default limits.
type Etcd struct {
	// Addr is "127.0.0.1:" and its clients' port.
	Addr string
	// DataDir may be removed while it is stopped.
	DataDir string
	// Stop returns once it has ended. Its data stay.
	Stop func()

	t    testing.TB
	args []string
}

// StartEtcd runs one until the test ends. With a server's identity, it takes
// only TLS from that identity.
func StartEtcd(t testing.TB, identity ...Identity) *Etcd {
	t.Helper()
	if len(identity) > 0 {
		id := identity[0]
		return startEtcd(t, "https", []string{"--cert-file", id.CertFile, "--key-file", id.KeyFile, "--trusted-ca-file", id.CertFile, "--client-cert-auth"})
	}
	return StartEtcdWith(t)
}

// StartEtcdWith runs one with flags of the test's own.
func StartEtcdWith(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	return startEtcd(t, "http", flags)
}

func startEtcd(t testing.TB, scheme string, flags []string) *Etcd {
	t.Helper()
	e := &Etcd{t: t, Addr: fmt.Sprintf("127.0.0.1:%d", FreePort(t)), DataDir: t.TempDir(), args: flags}
	clients, peers := scheme+"://"+e.Addr, fmt.Sprintf("http://127.0.0.1:%d", FreePort(t))
	e.args = append(e.args, "--data-dir", e.DataDir, "--initial-cluster", "default="+peers,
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

// Guard turns passwords on, with one user who may use only the keys under a prefix.
func (e *Etcd) Guard(user, password, prefix string) {
	e.t.Helper()
	end := []byte(prefix)
	end[len(end)-1]++
	encode := base64.StdEncoding.EncodeToString
	for _, call := range [][2]string{
		{"user/add", `{"name": "root", "password": "unused"}`},
		{"user/grant", `{"user": "root", "role": "root"}`},
		{"role/add", `{"name": "ours"}`},
		{"role/grant", fmt.Sprintf(`{"name": "ours", "perm": {"permType": "READWRITE", "key": %q, "range_end": %q}}`, encode([]byte(prefix)), encode(end))},
		{"user/add", fmt.Sprintf(`{"name": %q, "password": %q}`, user, password)},
		{"user/grant", fmt.Sprintf(`{"user": %q, "role": "ours"}`, user)},
		{"enable", "{}"},
	} {
		reply, err := http.Post("http://"+e.Addr+"/v3/auth/"+call[0], "application/json", strings.NewReader(call[1]))
		if err != nil {
			e.t.Fatal(err)
		}
		reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			e.t.Fatalf("etcd answered %s with %s", call[0], reply.Status)
		}
	}
}
