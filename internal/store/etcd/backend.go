package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/ebroker-project/ebroker/internal/store"
)

// By default etcd takes 128 operations and 1.5 MiB in a transaction.
const (
	mostOps   = 128
	mostBytes = 1 << 20
	// page is how many records one request reads.
	page = 500
)

var errLapsed = errors.New("this daemon's lease has lapsed")

// Backend is the store in etcd. Each write is conditional on still leading.
type Backend struct {
	*Client
	kv *clientv3.Client
	// session and leading are nil for a reader.
	session *concurrency.Session
	leading []clientv3.Cmp
}

// Scan implements [store.Backend].
func (b *Backend) Scan(ctx context.Context, kind, from string, visit func(key string, value []byte) error) error {
	return b.scan(ctx, b.records+kind+"/", from, visit)
}

// Dump implements [store.Backend].
func (b *Backend) Dump(ctx context.Context, visit func(store.Entry) error) error {
	return b.scan(ctx, b.records, "", func(key string, value []byte) error {
		kind, key, _ := strings.Cut(key, "/")
		return visit(store.Entry{Kind: kind, Key: key, Value: value})
	})
}

// scan reads all its pages at one revision.
func (b *Backend) scan(ctx context.Context, prefix, from string, visit func(key string, value []byte) error) error {
	var revision int64
	for next, more := prefix+from, true; more; {
		limited, cancel := context.WithTimeout(ctx, requestLimit)
		reply, err := b.kv.Get(limited, next,
			clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(page), clientv3.WithRev(revision))
		cancel()
		if err != nil {
			return b.explain(err)
		}
		for _, kv := range reply.Kvs {
			next = string(kv.Key) + "\x00"
			if err := visit(string(kv.Key[len(prefix):]), append([]byte{}, kv.Value...)); err != nil {
				return err
			}
		}
		more = reply.More
		if revision == 0 {
			revision = reply.Header.Revision
		}
	}
	return nil
}

// Write implements [store.Backend], in as many transactions as etcd needs.
func (b *Backend) Write(ctx context.Context, entries []store.Entry) error {
	var ops []clientv3.Op
	size, keys := 0, map[string]bool{}
	for _, e := range entries {
		key := b.records + e.Kind + "/" + e.Key
		// A transaction may not name one key twice.
		if len(ops) == mostOps || keys[key] || (len(ops) > 0 && size+len(key)+len(e.Value) > mostBytes) {
			if err := b.commit(ctx, ops); err != nil {
				return err
			}
			ops, size = nil, 0
			clear(keys)
		}
		op := clientv3.OpPut(key, string(e.Value))
		if e.Value == nil {
			op = clientv3.OpDelete(key)
		}
		ops, size, keys[key] = append(ops, op), size+len(key)+len(e.Value), true
	}
	return b.commit(ctx, ops)
}

// commit gives up the lead on any failure. A transaction whose outcome is
// unknown could otherwise still land after the store had been loaded again.
func (b *Backend) commit(ctx context.Context, ops []clientv3.Op) error {
	if b.leading == nil {
		return errors.New("only the leader may write the store")
	}
	if len(ops) == 0 {
		// One member answers a transaction that writes nothing from what it last
		// knew. Deleting a key that never exists needs a quorum, and takes no space.
		ops = []clientv3.Op{clientv3.OpDelete(b.ballots + "-check")}
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	reply, err := b.kv.Txn(ctx).If(b.leading...).Then(ops...).Commit()
	if err == nil && !reply.Succeeded {
		err = errLapsed
	}
	if err != nil {
		b.session.Orphan()
		return fmt.Errorf("%w: %w", store.ErrDeposed, b.explain(err))
	}
	return nil
}

// Confirm implements [store.Shared].
func (b *Backend) Confirm(ctx context.Context) error { return b.commit(ctx, nil) }

// Deposed implements [store.Shared].
func (b *Backend) Deposed() <-chan struct{} { return b.session.Done() }

// Close implements [store.Backend], and lets a standby lead at once.
func (b *Backend) Close() error {
	if b.session != nil {
		b.session.Orphan()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = b.kv.Revoke(ctx, b.session.Lease()) // else it lapses
	}
	if err := b.kv.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
