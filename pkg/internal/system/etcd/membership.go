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

// Members lists the members. It fails if etcd has no quorum.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	var members []Member
	err := c.withMemberList(ctx, "list its members", func(_ context.Context, v memberList) error {
		members = v.members
		return nil
	})
	return members, err
}

// KnownMembers lists the members as the first one that answers knows them. Unlike Members, it does not wait for a member that lags.
func (c *Client) KnownMembers(ctx context.Context) (members []Member, err error) {
	err = c.onAnyMember(ctx, "list its members", func(ctx context.Context, member *clientv3.Client) error {
		list, err := member.MemberList(ctx, clientv3.WithSerializable())
		if err == nil {
			members = c.convertMembers(list.Members)
		}
		return err
	})
	return members, err
}

// AddLearner adds a learner at that IP address, unless a member is there already, and returns all members.
func (c *Client) AddLearner(ctx context.Context, address string) ([]Member, error) {
	if _, err := netip.ParseAddr(address); err != nil {
		return nil, fmt.Errorf("etcd address %q is not an IP address", address)
	}
	var members []Member
	err := c.withMemberList(ctx, "add a learner at "+address, func(ctx context.Context, v memberList) error {
		if slices.ContainsFunc(v.members, func(m Member) bool { return m.HasAddress(address) }) {
			members = v.members
			return nil
		}
		added, err := v.MemberAddAsLearner(ctx, []string{peerURL(address)})
		// An earlier attempt that timed out has succeeded since the list was read.
		if errors.Is(err, rpctypes.ErrPeerURLExist) {
			v, err = c.listMembers(ctx, v.Cluster)
			members = v.members
			return err
		}
		if err == nil {
			members = c.convertMembers(added.Members)
		}
		return markPermanent(err, rpctypes.ErrTooManyLearners)
	})
	return members, err
}

// IsTooManyLearners reports whether AddLearner failed because there is a learner already: etcd allows only one.
func IsTooManyLearners(err error) bool { return errors.Is(err, rpctypes.ErrTooManyLearners) }

// Promote makes a learner a voting member. It fails until the learner has caught up, and does nothing for a voting member.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	return c.withMemberList(ctx, fmt.Sprintf("promote member %x", id), func(ctx context.Context, v memberList) error {
		if m, found := memberByID(v.members, id); found && !m.Learner {
			return nil
		}
		_, err := v.MemberPromote(ctx, id)
		if errors.Is(err, rpctypes.ErrMemberNotLearner) {
			return nil
		}
		return markPermanent(err, rpctypes.ErrMemberLearnerNotReady, rpctypes.ErrMemberNotFound)
	})
}

// Remove removes a member, and does nothing if it is gone already. Callers run CheckRemoval first.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	return c.withMemberList(ctx, fmt.Sprintf("remove member %x", id), func(ctx context.Context, v memberList) error {
		if _, found := memberByID(v.members, id); !found {
			return nil
		}
		// A member that removes itself may stop before it answers.
		if v.responderID == id && len(voters(v.members)) > 1 {
			return errors.New("it is the member that leaves")
		}
		_, err := v.MemberRemove(ctx, id)
		if errors.Is(err, rpctypes.ErrMemberNotFound) {
			return nil
		}
		return err
	})
}

// MovePeer changes the named member's peer URL to that of an IP address, unless it has that URL already.
func (c *Client) MovePeer(ctx context.Context, memberName, address string) error {
	if _, err := netip.ParseAddr(address); err != nil {
		return fmt.Errorf("etcd address %q is not an IP address", address)
	}
	return c.withMemberList(ctx, fmt.Sprintf("move member %s to %s", memberName, address), func(ctx context.Context, v memberList) error {
		i := slices.IndexFunc(v.members, func(m Member) bool { return m.Name == memberName })
		if i < 0 || memberName == "" {
			return wait.Permanent(fmt.Errorf("it has no member of that name, only %v", v.members))
		}
		if m := v.members[i]; len(m.PeerURLs) == 1 && m.HasAddress(address) {
			return nil
		}
		_, err := v.MemberUpdate(ctx, v.members[i].ID, []string{peerURL(address)})
		return markPermanent(err, rpctypes.ErrPeerURLExist, rpctypes.ErrMemberNotFound)
	})
}

// Healthy reports whether m answers at its own address, with its own ID, and has a leader.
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

// memberList is a connection to a voting member, with the list of members that it has just returned.
type memberList struct {
	clientv3.Cluster
	responderID uint64
	members     []Member
}

// withMemberList lists the members, and then calls run with the same connection. A change that checks the list first
// is safe to repeat at the next address.
func (c *Client) withMemberList(ctx context.Context, what string, run func(context.Context, memberList) error) error {
	// With WithRequireLeader, a member that has no leader fails at once and does not wait for one.
	return c.onAnyMember(clientv3.WithRequireLeader(ctx), what, func(ctx context.Context, member *clientv3.Client) error {
		v, err := c.listMembers(ctx, member)
		if err != nil {
			return err
		}
		return run(ctx, v)
	})
}

func (c *Client) listMembers(ctx context.Context, cluster clientv3.Cluster) (memberList, error) {
	list, err := cluster.MemberList(ctx)
	if err != nil {
		return memberList{}, err
	}
	return memberList{cluster, list.Header.GetMemberId(), c.convertMembers(list.Members)}, nil
}

// convertMembers turns etcd's members into Members, and adds their addresses to those that the client tries.
func (c *Client) convertMembers(listed []*pb.Member) []Member {
	var members []Member
	for _, m := range listed {
		member := Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, Learner: m.IsLearner}
		c.addAddresses(member.addresses()...)
		members = append(members, member)
	}
	return members
}

// markPermanent marks err as permanent if it is one of the errors that every member would give.
func markPermanent(err error, permanent ...error) error {
	if slices.ContainsFunc(permanent, func(target error) bool { return errors.Is(err, target) }) {
		return wait.Permanent(err)
	}
	return err
}
