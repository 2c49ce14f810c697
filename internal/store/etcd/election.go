package etcd

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const (
	// ballotPoll is how often a standby asks who leads. It does not watch, since a
	// watch that has stopped working looks like a leader that lives.
	ballotPoll = 250 * time.Millisecond
	// questionLimit bounds a question whose asker can do without the answer.
	questionLimit = 3 * time.Second
)

// Campaign waits until this process leads, and gives the store to write. self
// is what standbys are told of it.
func (c *Client) Campaign(ctx context.Context, self string) (*Backend, error) {
	return c.StandBy(ctx, self, func(*Backend) error { return nil })
}

// StandBy is [Client.Campaign]. Each time that it finds another leading, it
// hands follow the store to read. An error from that ends the campaign.
func (c *Client) StandBy(ctx context.Context, self string, follow func(*Backend) error) (*Backend, error) {
	b, err := c.Reader()
	if err != nil {
		return nil, err
	}
	if err := b.campaign(ctx, self, follow); err != nil {
		_ = b.Close() // its lease lapses by itself
		return nil, c.explain(err)
	}
	return b, nil
}

// campaign follows etcd's own recipe: each candidate puts a key under a lease,
// and the oldest key leads.
func (b *Backend) campaign(ctx context.Context, self string, follow func(*Backend) error) error {
	limited, cancel := context.WithTimeout(ctx, requestLimit/2)
	defer cancel()
	lease, err := b.kv.Grant(limited, int64(Lease.Seconds()))
	if err != nil {
		return err
	}
	b.session, err = concurrency.NewSession(b.kv, concurrency.WithLease(lease.ID))
	if err != nil {
		return err
	}
	ballot := fmt.Sprintf("%s/%x", b.ballots, lease.ID)
	cast, err := b.kv.Put(limited, ballot, self, clientv3.WithLease(lease.ID))
	if err != nil {
		return err
	}
	for {
		first, err := b.firstBallot(ctx)
		switch {
		case err != nil:
			return err
		case first == nil || first.CreateRevision > cast.Header.Revision:
			return errLapsed
		case string(first.Key) == ballot:
			b.leading = []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(ballot), "=", first.CreateRevision)}
			return nil
		}
		if err := follow(b); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-b.session.Done():
			return errLapsed
		case <-time.After(ballotPoll):
		}
	}
}

// firstBallot is the leader's, or nil.
func (b *Backend) firstBallot(ctx context.Context) (*mvccpb.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, questionLimit)
	defer cancel()
	reply, err := b.kv.Get(ctx, b.ballots+"/", clientv3.WithFirstCreate()...)
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0], nil
}

// Leader is what the daemon that leads has said of itself, or "" if none does.
func (c *Client) Leader(ctx context.Context) (string, error) {
	b, err := c.Reader()
	if err != nil {
		return "", err
	}
	defer b.Close()
	first, err := b.firstBallot(ctx)
	if first == nil {
		return "", c.explain(err)
	}
	return string(first.Value), nil
}
