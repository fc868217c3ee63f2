package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Content says whether Walk reads values.
type Content bool

// The choices of Content.
const (
	KeysOnly   Content = false
	WithValues Content = true
)

// Walk calls visit for each key below a prefix, in order, until that fails. It reads in pages, each at the newest revision.
func (c *Client) Walk(ctx context.Context, prefix string, content Content, visit func(key string, value []byte) error) error {
	// A value has at most 1.5 MiB, so a page of them fits maxResponse.
	page := []clientv3.OpOption{clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(20)}
	if content == KeysOnly {
		page = append(page, clientv3.WithKeysOnly(), clientv3.WithLimit(10_000))
	}
	for from := prefix; ; {
		response, err := c.get(ctx, "read "+prefix, from, page...)
		if err != nil {
			return err
		}
		for _, pair := range response.Kvs {
			if err := visit(string(pair.Key), pair.Value); err != nil {
				return err
			}
			from = string(pair.Key) + "\x00"
		}
		if !response.More {
			return nil
		}
	}
}
