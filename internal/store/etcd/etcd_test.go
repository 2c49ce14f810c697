package etcd_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/store/etcd"
	"github.com/ebroker-project/ebroker/internal/store/storetest"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func client(t *testing.T, settings config.Etcd, cluster string) *etcd.Client {
	t.Helper()
	c, err := etcd.NewClient(settings, cluster)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func lead(t *testing.T, c *etcd.Client, self string) *etcd.Backend {
	t.Helper()
	b, err := c.Campaign(t.Context(), self)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestTheStoreSuiteOverTLS(t *testing.T) {
	id := testenv.NewIdentity(t, "etcd")
	settings := config.Etcd{Endpoints: []string{"https://" + testenv.StartEtcd(t, id).Addr}, CAFile: id.CertFile, CertFile: id.CertFile, KeyFile: id.KeyFile}
	storetest.Run(t, func(t *testing.T) func() store.Backend {
		c := client(t, settings, t.Name())
		return func() store.Backend { return lead(t, c, "the suite") }
	})
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	c := client(t, config.Etcd{Endpoints: []string{"http://" + testenv.StartEtcd(t).Addr}}, "one")
	entry := []store.Entry{{Kind: "host", Key: "a", Value: []byte("{}")}}
	first := lead(t, c, "the first")
	defer first.Close()

	waiting, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := c.Campaign(waiting, "too soon"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second campaign ended with %v", err)
	}
	reader, err := c.Reader()
	if err != nil || reader.Write(t.Context(), entry) == nil {
		t.Errorf("a reader could write, or not connect: %v", err)
	}
	defer reader.Close()

	if err := first.Lapse(t.Context()); err != nil {
		t.Fatal(err)
	}
	second := lead(t, c, "the second")
	defer second.Close()
	for _, err := range []error{first.Write(t.Context(), entry), first.Confirm(t.Context())} {
		if !errors.Is(err, store.ErrDeposed) {
			t.Errorf("the deposed leader got %v", err)
		}
	}
	<-first.Deposed()
	if leader, err := c.Leader(t.Context()); leader != "the second" {
		t.Errorf("the leader is %q, %v", leader, err)
	}
	if err := second.Dump(t.Context(), func(e store.Entry) error { return errors.New(e.Key) }); err != nil {
		t.Errorf("the store has %v", err)
	}
}
