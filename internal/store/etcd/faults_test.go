package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func TestAnExpiredTokenStopsNeitherLeaderNorStandby(t *testing.T) {
	id := testenv.NewIdentity(t, "signer")
	for name, flags := range map[string][]string{
		"simple": {"--auth-token-ttl", "1"},
		"JWT":    {"--auth-token", "jwt,sign-method=ES256,ttl=2s,priv-key=" + id.KeyFile},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := testenv.StartEtcdWith(t, append(flags, "--bcrypt-cost", "4")...)
			e.Guard("ann", "sesame", "/ebroker/one/")
			password := filepath.Join(t.TempDir(), "password")
			if err := os.WriteFile(password, []byte("\ufeffsesame\r\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			c := client(t, config.Etcd{Endpoints: []string{"http://" + e.Addr}, User: "ann", PasswordFile: password}, "one")
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			first := lead(t, c, "the first")
			time.AfterFunc(3500*time.Millisecond, func() {
				if err := first.Confirm(ctx); err != nil {
					t.Errorf("the quiet leader got %v", err)
				}
				first.Close()
			})
			second, err := c.Campaign(ctx, "the second")
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(second.Confirm(ctx), second.Close()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLeadershipIsNotConfirmedWithoutAQuorum(t *testing.T) {
	t.Parallel()
	var clients, peers, cluster []string
	for i := range 3 {
		clients = append(clients, fmt.Sprintf("http://127.0.0.1:%d", testenv.FreePort(t)))
		peers = append(peers, fmt.Sprintf("http://127.0.0.1:%d", testenv.FreePort(t)))
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, peers[i]))
	}
	var members []*exec.Cmd
	for i := range 3 {
		members = append(members, exec.Command(testenv.Peer(t, "etcd"), "--name", fmt.Sprint("m", i), "--data-dir", t.TempDir(),
			"--initial-cluster", strings.Join(cluster, ","), "--listen-client-urls", clients[i], "--advertise-client-urls", clients[i],
			"--listen-peer-urls", peers[i], "--initial-advertise-peer-urls", peers[i]))
		testenv.Start(t, members[i])
	}
	c := client(t, config.Etcd{Endpoints: clients[:1]}, "one")
	var leader *etcd.Backend
	for tries := 0; leader == nil; tries++ {
		var err error
		leader, err = c.Campaign(t.Context(), "the leader")
		if err != nil && tries == 5 {
			t.Fatal(err)
		}
	}
	defer leader.Close()
	for _, m := range members[1:] {
		if err := m.Process.Signal(syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		defer m.Process.Signal(syscall.SIGCONT) //nolint:errcheck // it is about to be killed
	}
	time.Sleep(100 * time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := leader.Confirm(ctx); !errors.Is(err, store.ErrDeposed) {
		t.Errorf("got %v", err)
	}
}
