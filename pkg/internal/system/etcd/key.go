package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Key reads and writes one key of bootlet's own, over a connection that it keeps. It is not safe for concurrent use.
type Key struct {
	client *Client
	name   string
	member *clientv3.Client
}

// Key returns the handle for a key. It must not be below /registry, which is the API server's.
func (c *Client) Key(name string) *Key { return &Key{client: c, name: name} }

// Read returns the key's value and the revision of its last write, which a quorum has confirmed. A missing key has revision 0.
func (k *Key) Read(ctx context.Context) (value string, revision int64, err error) {
	err = k.request(func() error {
		reply, err := k.member.Get(ctx, k.name)
		if err == nil && len(reply.Kvs) > 0 {
			value, revision = string(reply.Kvs[0].Value), reply.Kvs[0].ModRevision
		}
		return err
	})
	return value, revision, err
}

// Swap writes the key, unless it has been written since that revision. It reports whether it did.
func (k *Key) Swap(ctx context.Context, revision int64, value string) (written bool, err error) {
	err = k.request(func() error {
		unchanged := clientv3.Compare(clientv3.ModRevision(k.name), "=", revision)
		reply, err := k.member.Txn(ctx).If(unchanged).Then(clientv3.OpPut(k.name, value)).Commit()
		written = err == nil && reply.Succeeded
		return err
	})
	return written, err
}

// request connects if it must, and calls run. After a failure, the next request goes to the next member.
func (k *Key) request(run func() error) (err error) {
	address, _ := k.client.nextAddress(nil)
	if k.member == nil {
		if k.member, err = k.client.connect(address); err != nil {
			return err
		}
	}
	if err = run(); err != nil {
		k.Close()
		k.client.postpone(address)
	}
	return err
}

// Close ends the connection. The next request makes a new one.
func (k *Key) Close() {
	if k.member != nil {
		_ = k.member.Close()
		k.member = nil
	}
}
