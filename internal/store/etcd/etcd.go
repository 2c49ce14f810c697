// Package etcd keeps a store in etcd, and elects the one daemon that may write it.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

// Lease is how long a dead leader keeps a standby waiting.
const Lease = 8 * time.Second

const (
	// requestLimit bounds one request. The client itself would wait for ever.
	requestLimit = 10 * time.Second
	// allClusters is the prefix of every key.
	allClusters = "/ebroker/"
)

// Client is a connection to the keys of one cluster. Dialling does no I/O.
type Client struct {
	config         clientv3.Config
	user, password string
	// records and ballots are the prefixes of the store's keys and the election's.
	records, ballots string
}

// NewClient reads the files that the settings name.
func NewClient(settings config.Etcd, cluster string) (*Client, error) {
	c := clientv3.Config{
		Endpoints: settings.Endpoints, Logger: zap.NewNop(),
		DialTimeout: requestLimit, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
	}
	var password string
	if settings.PasswordFile != "" {
		text, err := os.ReadFile(settings.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("EBROKERD_ETCD_PASSWORD_FILE: %w", err)
		}
		password = strings.TrimRight(string(textfile.Decode(text)), "\r\n")
	}
	if settings.CAFile != "" || settings.CertFile != "" {
		var err error
		info := transport.TLSInfo{TrustedCAFile: settings.CAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile}
		if c.TLS, err = info.ClientConfig(); err != nil {
			return nil, fmt.Errorf("EBROKERD_ETCD_CA_FILE, EBROKERD_ETCD_CERT_FILE or EBROKERD_ETCD_KEY_FILE: %w", err)
		}
	}
	root := allClusters + strings.ReplaceAll(cluster, "/", "%2F") + "/"
	return &Client{config: c, user: settings.User, password: password, records: root + "state/", ballots: root + "leader"}, nil
}

// dial makes a new connection, which owes nothing to an earlier one's back-off.
func (c *Client) dial() (*clientv3.Client, error) {
	settings := c.config
	if c.user != "" {
		settings.DialOptions = (&signIn{user: c.user, password: c.password}).options()
	}
	client, err := clientv3.New(settings)
	return client, c.explain(err)
}

func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		err = fmt.Errorf("its quota is full (%w); free space with `etcdctl compact` and `etcdctl defrag`, "+
			"or raise --quota-backend-bytes, and then run `etcdctl alarm disarm`", err)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it does not answer, or has no quorum (%w)", err)
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(c.config.Endpoints, ", "), err)
}

// Reader gives the store to read, without a say in who leads.
func (c *Client) Reader() (*Backend, error) {
	client, err := c.dial()
	return &Backend{Client: c, kv: client}, err
}
