package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// abandonedAfter is the age after which an unhealthy learner counts as left by a join that was killed.
	abandonedAfter = time.Minute
	// etcdPoll paces the requests that etcd refuses until its members have been connected for a while.
	etcdPoll = 250 * time.Millisecond
)

// etcdMembership adds and removes this node's etcd member.
type etcdMembership struct {
	install.Host
	client install.EtcdMembers
	// added says that this run has asked for a member.
	added bool
	exits cri.Exits
}

// join makes this node a voting member of etcd. It begins as a learner, which does not count towards the quorum until it is promoted.
func (m *etcdMembership) join(ctx context.Context, step *ui.Step) error {
	voting := false
	err := wait.Until(ctx, "etcd's members", etcdPoll, step.SetWaitReason, func(ctx context.Context) error {
		members, err := m.client.Members(ctx)
		if err != nil {
			return err
		}
		own := etcd.MemberAt(members, m.Cluster.AdvertiseAddress())
		voting = own.ID != 0 && !own.Learner
		if !voting {
			return m.leave(ctx, step)
		}
		if !m.isOurs(own) {
			return wait.Permanent(hint.Errorf("etcd already has the member %s at this address, and this host does not have its data", own.Name).
				Fix("run 'bootlet node remove %s' on a control-plane node first", own.Name))
		}
		return nil
	})
	if err != nil || voting {
		return err
	}
	members, err := m.addLearner(ctx, step)
	if err != nil {
		return err
	}
	if err := m.writeStaticPod(step, members); err != nil {
		return err
	}
	began := time.Now()
	return wait.Until(ctx, "this node's etcd to catch up", etcdPoll, step.SetWaitReason, func(ctx context.Context) error {
		if err := m.checkCrashLoop(ctx, began); err != nil {
			return wait.Permanent(err)
		}
		if err := m.client.Promote(ctx, etcd.MemberAt(members, m.Cluster.AdvertiseAddress()).ID); err != nil {
			return hint.Wrap(err).Fix("the control-plane nodes must reach each other on ports 2379 and 2380")
		}
		return nil
	})
}

// isOurs reports whether the voter has this node's name, and this host has a member's data.
func (m *etcdMembership) isOurs(voter etcd.Member) bool {
	return fsutil.TargetExists(m.Node.Path(nodestate.EtcdMemberDir)) && voter.Name == m.Settings.Name
}

// addLearner adds this node as a learner, and returns the members.
// etcd allows one learner at a time, so it waits for another join's, and removes an abandoned one.
func (m *etcdMembership) addLearner(ctx context.Context, step *ui.Step) (members []etcd.Member, err error) {
	m.added = true
	firstSeen := map[uint64]time.Time{}
	err = wait.Until(ctx, "etcd to take a learner", etcdPoll, step.SetWaitReason, func(ctx context.Context) (err error) {
		if members, err = m.client.AddLearner(ctx, m.Cluster.AdvertiseAddress()); !etcd.IsTooManyLearners(err) {
			return err
		}
		others, _ := m.client.Members(ctx)
		for _, other := range others {
			if since, seen := firstSeen[other.ID]; other.Learner && !seen {
				firstSeen[other.ID] = time.Now()
			} else if other.Learner && time.Since(since) > abandonedAfter && !m.client.Healthy(ctx, other) {
				return errors.Join(err, m.client.Remove(ctx, other.ID))
			}
		}
		return errors.New("another node is joining etcd")
	})
	return members, err
}

func (m *etcdMembership) writeStaticPod(step *ui.Step, members []etcd.Member) error {
	cluster := m.Cluster
	cluster.Etcd.ExtraArgs = slices.Concat(cluster.Etcd.ExtraArgs, []string{
		"--initial-cluster=" + etcd.InitialCluster(members, m.Settings.Name, cluster.AdvertiseAddress()), "--initial-cluster-state=existing",
	})
	manifest, err := manifest.EtcdPod(cluster)
	if err != nil {
		return err
	}
	return staticpod.Write(m.Node.Path(nodestate.EtcdManifest), manifest, step.Warn)
}

// checkCrashLoop fails once this node's etcd has exited three times since that time.
func (m *etcdMembership) checkCrashLoop(ctx context.Context, since time.Time) error {
	isOwnEtcd := func(c cri.Container) bool { return m.RunsEtcd(c) && !c.Created.Before(since) }
	for _, details := range m.exits.Collect(ctx, m.Runtime, isOwnEtcd) {
		if len(m.exits) > 2 {
			return fmt.Errorf("etcd cannot start; last lines:\n  %s", strings.Join(details.LastLines(3), "\n  "))
		}
	}
	return nil
}

// leave removes this node's member and then its data, which is only a copy since etcd has just answered.
// It does nothing if the voter at this address is another host's.
func (m *etcdMembership) leave(ctx context.Context, step *ui.Step) error {
	members, err := m.client.Members(ctx)
	if err != nil {
		return err
	}
	own := etcd.MemberAt(members, m.Cluster.AdvertiseAddress())
	if own.ID != 0 && !own.Learner && !m.isOurs(own) {
		return nil
	}
	return m.LeaveEtcd(ctx, m.client, own.ID, step.Warn)
}
