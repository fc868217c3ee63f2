package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

const maxAnswer = 32 << 20

// Revision is the store's revision as a quorum knows it.
func (c *Client) Revision(ctx context.Context) (int64, error) {
	var revision int64
	err := c.anywhere(needingLeader(ctx), "tell its revision", func(ctx context.Context, conn *grpc.ClientConn) error {
		answer, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("/registry/health"), CountOnly: true})
		revision = answer.GetHeader().GetRevision()
		return err
	})
	return revision, err
}

// Values are those of the keys that begin with prefix, which is ASCII, as one member has them. It needs no quorum.
func (c *Client) Values(ctx context.Context, prefix string) (map[string][]byte, error) {
	values := map[string][]byte{}
	query := &pb.RangeRequest{Key: []byte(prefix), RangeEnd: []byte(prefix + "\xff"), Serializable: true}
	err := c.anywhere(ctx, "read "+prefix, func(ctx context.Context, conn *grpc.ClientConn) error {
		answer, err := pb.NewKVClient(conn).Range(ctx, query, grpc.MaxCallRecvMsgSize(maxAnswer))
		for _, pair := range answer.GetKvs() {
			values[string(pair.Key)] = pair.Value
		}
		return err
	})
	return values, err
}

// Entry is the value of one key, with what the member that has read it says of itself.
type Entry struct {
	// Value is nil if there is no such key.
	Value     []byte
	ClusterID uint64
	// Revision is the store's, and not the key's.
	Revision int64
}

// Get reads one key as one member has it. It needs no quorum.
func (c *Client) Get(ctx context.Context, key string) (Entry, error) {
	var entry Entry
	err := c.anywhere(ctx, "read "+key, func(ctx context.Context, conn *grpc.ClientConn) error {
		answer, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(key), Serializable: true})
		entry = Entry{ClusterID: answer.GetHeader().GetClusterId(), Revision: answer.GetHeader().GetRevision()}
		for _, pair := range answer.GetKvs() {
			entry.Value = pair.Value
		}
		return err
	})
	return entry, err
}
