package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Revision returns the store's revision as a quorum knows it.
func (c *Client) Revision(ctx context.Context) (int64, error) {
	response, err := c.get(clientv3.WithRequireLeader(ctx), "tell its revision", "/registry/health", clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return response.Header.GetRevision(), nil
}

// Values returns the values of the keys that begin with prefix, as one member has them. It needs no quorum.
func (c *Client) Values(ctx context.Context, prefix string) (map[string][]byte, error) {
	response, err := c.get(ctx, "read "+prefix, prefix, clientv3.WithPrefix(), clientv3.WithSerializable())
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for _, pair := range response.Kvs {
		values[string(pair.Key)] = pair.Value
	}
	return values, nil
}

// Entry is the value of one key, with the cluster ID and revision of the member that has read it.
type Entry struct {
	// Value is nil if there is no such key.
	Value     []byte
	ClusterID uint64
	// Revision is the store's, and not the key's.
	Revision int64
}

// Get reads one key as one member has it. It needs no quorum.
func (c *Client) Get(ctx context.Context, key string) (Entry, error) {
	response, err := c.get(ctx, "read "+key, key, clientv3.WithSerializable())
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{ClusterID: response.Header.GetClusterId(), Revision: response.Header.GetRevision()}
	for _, pair := range response.Kvs {
		entry.Value = pair.Value
	}
	return entry, nil
}

func (c *Client) get(ctx context.Context, what, key string, options ...clientv3.OpOption) (response *clientv3.GetResponse, err error) {
	err = c.onAnyMember(ctx, what, func(ctx context.Context, member *clientv3.Client) (err error) {
		response, err = member.Get(ctx, key, options...)
		return err
	})
	return response, err
}
