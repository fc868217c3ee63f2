package etcd

import (
	"context"
	"net/netip"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/v3"
)

// LocalAddress is where a control-plane node's own member listens.
const LocalAddress = "127.0.0.1"

// Status is the state of one member.
type Status struct {
	// Leader is 0 while the member has none.
	ID, Leader uint64
	// Size is that of the database file, and InUse the part of it that a defragmentation would keep.
	Size, InUse int64
	// Quota is 0 before etcd 3.6, which does not report it.
	Quota    int64
	Revision int64
	// NoSpace and Corrupt are the cluster's alarms. They are unknown, and false, without a leader.
	NoSpace, Corrupt bool
}

// Status returns the state of the first member that answers.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	err = c.onAnyMember(ctx, "tell its status", func(ctx context.Context, member *clientv3.Client) (err error) {
		status, err = readStatus(ctx, member)
		return err
	})
	return status, err
}

// StatusOf returns the state of one member. It fails while that member is being defragmented.
func (c *Client) StatusOf(ctx context.Context, m Member) (status Status, err error) {
	err = c.onMember(ctx, c.addressOf(m), func(ctx context.Context, member *clientv3.Client) (err error) {
		// A defragmentation blocks reads, and not the status.
		if _, err = member.Get(ctx, "health", clientv3.WithSerializable()); err == nil {
			status, err = readStatus(ctx, member)
		}
		return err
	})
	return status, err
}

// WaitCaughtUp waits until this node's member has every write that the leader has committed by now.
func (c *Client) WaitCaughtUp(ctx context.Context) error {
	return c.onMember(ctx, c.hostPort(netip.MustParseAddr(LocalAddress)), func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Get(ctx, "health") // a read waits for that, unless it is serializable
		return err
	})
}

// addressOf returns the host and port at which a member serves clients.
func (c *Client) addressOf(m Member) string {
	return c.hostPort(append(m.addresses(), netip.Addr{})[0])
}

func readStatus(ctx context.Context, member *clientv3.Client) (Status, error) {
	reply, err := memberStatus(ctx, member)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		ID: reply.Header.GetMemberId(), Leader: reply.Leader, Size: reply.DbSize, InUse: reply.DbSizeInUse, Quota: reply.DbSizeQuota,
		Revision: reply.Header.GetRevision(),
	}
	// The status lists each alarm among its errors, as text. The alarms themselves are read through the log, which costs a write.
	if status.Leader == 0 || len(reply.Errors) == 0 {
		return status, nil
	}
	alarms, err := member.AlarmList(ctx)
	if err != nil {
		return status, err
	}
	for _, alarm := range alarms.Alarms {
		status.NoSpace = status.NoSpace || alarm.Alarm == pb.AlarmType_NOSPACE
		status.Corrupt = status.Corrupt || alarm.Alarm == pb.AlarmType_CORRUPT
	}
	return status, nil
}
