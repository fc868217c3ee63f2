package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/v3"
)

// maintenanceTimeout bounds a compaction or a defragmentation, which take time in proportion to the database.
const maintenanceTimeout = 10 * time.Minute

// Compact drops the history before a revision, and returns once m has freed its pages.
func (c *Client) Compact(ctx context.Context, m Member, revision int64) error {
	return c.maintain(ctx, m, "compact its history", func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Compact(ctx, revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return nil
		}
		return err
	})
}

// Defragment rewrites m's database without its free pages. The member serves no request meanwhile.
func (c *Client) Defragment(ctx context.Context, m Member) error {
	return c.maintain(ctx, m, "defragment its database", func(ctx context.Context, member *clientv3.Client) error {
		_, err := pb.NewMaintenanceClient(member.ActiveConnection()).Defragment(ctx, &pb.DefragmentRequest{})
		return err
	})
}

// DisarmNoSpace ends the NOSPACE alarm of every member, through m. It leaves any other alarm.
func (c *Client) DisarmNoSpace(ctx context.Context, m Member) error {
	return c.maintain(ctx, m, "end its NOSPACE alarm", func(ctx context.Context, member *clientv3.Client) error {
		alarms, err := member.AlarmList(ctx)
		if err != nil {
			return err
		}
		for _, alarm := range alarms.Alarms {
			if alarm.Alarm == pb.AlarmType_NOSPACE {
				_, disarmErr := member.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
				err = errors.Join(err, disarmErr)
			}
		}
		return err
	})
}

// maintain runs a long request on one member.
func (c *Client) maintain(ctx context.Context, m Member, what string, run request) error {
	member, err := c.connect(c.addressOf(m))
	if err != nil {
		return err
	}
	defer func() { _ = member.Close() }()
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	if err := run(ctx, member); err != nil {
		return fmt.Errorf("etcd's member %s did not %s: %w", m, what, err)
	}
	return nil
}
