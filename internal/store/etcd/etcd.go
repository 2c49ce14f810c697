// Package etcd keeps a store in etcd, and elects the one daemon that may write it.
package etcd

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/ebroker-project/ebroker/internal/config"
)

const (
	// leaseSeconds is how long a dead leader keeps a standby waiting.
	leaseSeconds = 8
	// requestLimit bounds one request. The client itself would wait for ever.
	requestLimit = 10 * time.Second
)

// Client is a connection to the keys of one cluster. Dialling does no I/O.
type Client struct {
	config clientv3.Config
	// records and ballots are the prefixes of the store's keys and the election's.
	records, ballots string
}

// NewClient reads the files that the settings name.
func NewClient(settings config.Etcd, cluster string) (*Client, error) {
	c := clientv3.Config{
		Endpoints: settings.Endpoints, Username: settings.User, Logger: zap.NewNop(),
		DialTimeout: requestLimit, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
	}
	if settings.PasswordFile != "" {
		password, err := os.ReadFile(settings.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("EBROKERD_ETCD_PASSWORD_FILE: %w", err)
		}
		c.Password = strings.TrimRight(string(password), "\r\n")
	}
	if settings.CAFile != "" || settings.CertFile != "" {
		var err error
		info := transport.TLSInfo{TrustedCAFile: settings.CAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile}
		if c.TLS, err = info.ClientConfig(); err != nil {
			return nil, fmt.Errorf("EBROKERD_ETCD_CA_FILE, EBROKERD_ETCD_CERT_FILE or EBROKERD_ETCD_KEY_FILE: %w", err)
		}
	}
	root := "/ebroker/" + strings.ReplaceAll(cluster, "/", "%2F") + "/"
	return &Client{config: c, records: root + "state/", ballots: root + "leader"}, nil
}

// dial makes a new connection, which owes nothing to an earlier one's back-off.
func (c *Client) dial() (*clientv3.Client, error) {
	client, err := clientv3.New(c.config)
	return client, c.explain(err)
}

func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(c.config.Endpoints, ", "), err)
}

// Reader gives the store to read, without a say in who leads.
func (c *Client) Reader() (*Backend, error) {
	client, err := c.dial()
	return &Backend{Client: c, kv: client}, err
}

// Campaign waits until this process leads, and gives the store to write. self
// is what standbys are told of it.
func (c *Client) Campaign(ctx context.Context, self string) (*Backend, error) {
	b, err := c.Reader()
	if err != nil {
		return nil, err
	}
	if err := b.campaign(ctx, self); err != nil {
		_ = b.Close() // its lease lapses by itself
		return nil, c.explain(err)
	}
	return b, nil
}

func (b *Backend) campaign(ctx context.Context, self string) error {
	limited, cancel := context.WithTimeout(ctx, requestLimit/2)
	defer cancel()
	lease, err := b.kv.Grant(limited, leaseSeconds)
	if err != nil {
		return err
	}
	if b.session, err = concurrency.NewSession(b.kv, concurrency.WithLease(lease.ID)); err != nil {
		return err
	}
	election := concurrency.NewElection(b.session, b.ballots)
	won := make(chan error, 1)
	// It is not given ctx: on that ending it would wait, without limit, to resign.
	go func() { won <- election.Campaign(b.kv.Ctx(), self) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-b.session.Done():
		return errLapsed
	case err := <-won:
		b.leading = []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(election.Key()), "=", election.Rev())}
		return err
	}
}

// Leader is what the daemon that leads has said of itself, or "" if none does.
func (c *Client) Leader(ctx context.Context) (string, error) {
	client, err := c.dial()
	if err != nil {
		return "", err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := client.Get(ctx, c.ballots+"/", clientv3.WithFirstCreate()...)
	if err != nil || len(reply.Kvs) == 0 {
		return "", c.explain(err)
	}
	return string(reply.Kvs[0].Value), nil
}
