package etcd

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Clusters names every cluster that has keys in this etcd. It fails for a user
// who may read only one cluster's.
func (c *Client) Clusters(ctx context.Context) (names []string, err error) {
	client, err := c.dial()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for from := allClusters; ; {
		reply, err := client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(allClusters)), clientv3.WithLimit(1), clientv3.WithKeysOnly())
		if err != nil || len(reply.Kvs) == 0 {
			return names, c.explain(err)
		}
		name, _, _ := strings.Cut(string(reply.Kvs[0].Key[len(allClusters):]), "/")
		names = append(names, strings.ReplaceAll(name, "%2F", "/"))
		from = clientv3.GetPrefixRangeEnd(allClusters + name + "/")
	}
}
