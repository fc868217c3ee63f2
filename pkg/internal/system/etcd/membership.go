package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Members lists the members as a quorum knows them.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	var members []Member
	err := c.withView(ctx, "list its members", func(_ context.Context, v view) error {
		members = v.members
		return nil
	})
	return members, err
}

// AddLearner adds a learner at that IP address, unless a member is there already, and returns all members.
func (c *Client) AddLearner(ctx context.Context, address string) ([]Member, error) {
	if _, err := netip.ParseAddr(address); err != nil {
		return nil, fmt.Errorf("etcd address %q is not an IP address", address)
	}
	var members []Member
	err := c.withView(ctx, "add a learner at "+address, func(ctx context.Context, v view) error {
		if slices.ContainsFunc(v.members, func(m Member) bool { return m.At(address) }) {
			members = v.members
			return nil
		}
		added, err := v.MemberAddAsLearner(ctx, []string{peerURL(address)})
		// An earlier attempt that timed out has landed since the list was read.
		if errors.Is(err, rpctypes.ErrPeerURLExist) {
			v, err = c.listMembers(ctx, v.Cluster)
			members = v.members
			return err
		}
		if err == nil {
			members = c.convert(added.Members)
		}
		return markPermanent(err, rpctypes.ErrTooManyLearners)
	})
	return members, err
}

// TooManyLearners reports whether AddLearner failed because another learner is in the way: etcd allows one.
func TooManyLearners(err error) bool { return errors.Is(err, rpctypes.ErrTooManyLearners) }

// Promote makes a learner vote. It fails until the learner has caught up, and is nil if the member votes already.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	return c.withView(ctx, fmt.Sprintf("promote member %x", id), func(ctx context.Context, v view) error {
		if m, found := find(v.members, id); found && !m.Learner {
			return nil
		}
		_, err := v.MemberPromote(ctx, id)
		if errors.Is(err, rpctypes.ErrMemberNotLearner) {
			return nil
		}
		return markPermanent(err, rpctypes.ErrMemberLearnerNotReady, rpctypes.ErrMemberNotFound)
	})
}

// Remove takes a member out, and is nil if it is gone already. Callers ask CheckRemoval first.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	return c.withView(ctx, fmt.Sprintf("remove member %x", id), func(ctx context.Context, v view) error {
		if _, found := find(v.members, id); !found {
			return nil
		}
		// A member that removes itself may stop before it answers.
		if v.answerer == id && len(voters(v.members)) > 1 {
			return errors.New("it is the member that leaves")
		}
		_, err := v.MemberRemove(ctx, id)
		if errors.Is(err, rpctypes.ErrMemberNotFound) {
			return nil
		}
		return err
	})
}

// MovePeer gives the member of that name the peer URL of that IP address, and is nil if it has it already.
func (c *Client) MovePeer(ctx context.Context, memberName, address string) error {
	if _, err := netip.ParseAddr(address); err != nil {
		return fmt.Errorf("etcd address %q is not an IP address", address)
	}
	return c.withView(ctx, fmt.Sprintf("move member %s to %s", memberName, address), func(ctx context.Context, v view) error {
		i := slices.IndexFunc(v.members, func(m Member) bool { return m.Name == memberName })
		if i < 0 || memberName == "" {
			return wait.Permanent(fmt.Errorf("it has no member of that name, only %v", v.members))
		}
		if m := v.members[i]; len(m.PeerURLs) == 1 && m.At(address) {
			return nil
		}
		_, err := v.MemberUpdate(ctx, v.members[i].ID, []string{peerURL(address)})
		return markPermanent(err, rpctypes.ErrPeerURLExist, rpctypes.ErrMemberNotFound)
	})
}

// Healthy reports whether that very member answers and has a leader.
func (c *Client) Healthy(ctx context.Context, m Member) bool {
	return slices.ContainsFunc(m.addresses(), func(address netip.Addr) bool {
		var status *pb.StatusResponse
		err := c.onMember(ctx, c.hostPort(address), func(ctx context.Context, member *clientv3.Client) (err error) {
			status, err = memberStatus(ctx, member)
			return err
		})
		return err == nil && status.Header.GetMemberId() == m.ID && status.Leader != 0
	})
}

// memberStatus asks for a member's status on the open connection. The Status method of etcd's client would open a second one.
func memberStatus(ctx context.Context, member *clientv3.Client) (*pb.StatusResponse, error) {
	return pb.NewMaintenanceClient(member.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}

// HealthOf reports for each member, by its ID, whether it is Healthy. It asks all of them at once.
func (c *Client) HealthOf(ctx context.Context, members []Member) map[uint64]bool {
	results := make([]bool, len(members))
	var checks sync.WaitGroup
	for i, m := range members {
		checks.Go(func() { results[i] = c.Healthy(ctx, m) })
	}
	checks.Wait()
	healthy := map[uint64]bool{}
	for i, m := range members {
		healthy[m.ID] = results[i]
	}
	return healthy
}

// view is a voting member that has just listed the members.
type view struct {
	clientv3.Cluster
	answerer uint64
	members  []Member
}

// withView reads before every change, which makes the change safe to repeat at the next address.
func (c *Client) withView(ctx context.Context, what string, run func(context.Context, view) error) error {
	// A member that has no leader is to say so at once, and not to wait for one.
	return c.onAnyMember(clientv3.WithRequireLeader(ctx), what, func(ctx context.Context, member *clientv3.Client) error {
		v, err := c.listMembers(ctx, member)
		if err != nil {
			return err
		}
		return run(ctx, v)
	})
}

func (c *Client) listMembers(ctx context.Context, cluster clientv3.Cluster) (view, error) {
	list, err := cluster.MemberList(ctx)
	if err != nil {
		return view{}, err
	}
	return view{cluster, list.Header.GetMemberId(), c.convert(list.Members)}, nil
}

// convert also learns the members' addresses.
func (c *Client) convert(listed []*pb.Member) []Member {
	var members []Member
	for _, m := range listed {
		member := Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, Learner: m.IsLearner}
		c.addAddresses(member.addresses()...)
		members = append(members, member)
	}
	return members
}

// markPermanent marks the answers that it is no use to ask another member about.
func markPermanent(err error, final ...error) error {
	if slices.ContainsFunc(final, func(target error) bool { return errors.Is(err, target) }) {
		return wait.Permanent(err)
	}
	return err
}
