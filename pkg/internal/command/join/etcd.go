package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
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
	// abandonedAfter tells the learner of a join that was killed from that of one under way.
	abandonedAfter = time.Minute
	// etcdPoll paces the requests that etcd refuses until its members have been connected for a while.
	etcdPoll = 250 * time.Millisecond
)

// membership is this node's place in etcd.
type membership struct {
	install.Host
	client install.EtcdMembers
	// added says that this run has asked for a member.
	added bool
	exits pivot.Exits
}

// join grows etcd by a learner, which costs no quorum until it has caught up and is promoted.
func (m *membership) join(ctx context.Context, step *ui.Step) error {
	voting := false
	err := wait.Until(ctx, "etcd's members", etcdPoll, step.Note, func(ctx context.Context) error {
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
	if err := m.placePod(step, members); err != nil {
		return err
	}
	began := time.Now()
	return wait.Until(ctx, "this node's etcd to catch up", etcdPoll, step.Note, func(ctx context.Context) error {
		if err := m.crashed(ctx, began); err != nil {
			return wait.Permanent(err)
		}
		if err := m.client.Promote(ctx, etcd.MemberAt(members, m.Cluster.AdvertiseAddress()).ID); err != nil {
			return hint.Wrap(err).Fix("the control-plane nodes must reach each other on ports 2379 and 2380")
		}
		return nil
	})
}

func (m *membership) isOurs(voter etcd.Member) bool {
	return fsutil.Reachable(m.Node.Path(nodestate.EtcdMemberDir)) && voter.Name == m.Settings.Name
}

// addLearner waits for another join's learner, since etcd takes one at a time, but not for ever.
func (m *membership) addLearner(ctx context.Context, step *ui.Step) (members []etcd.Member, err error) {
	m.added = true
	firstSeen := map[uint64]time.Time{}
	err = wait.Until(ctx, "etcd to take a learner", etcdPoll, step.Note, func(ctx context.Context) (err error) {
		if members, err = m.client.AddLearner(ctx, m.Cluster.AdvertiseAddress()); !etcd.TooManyLearners(err) {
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

func (m *membership) placePod(step *ui.Step, members []etcd.Member) error {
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

// crashed gives up on an etcd that has failed again after two restarts.
func (m *membership) crashed(ctx context.Context, since time.Time) error {
	isOwnEtcd := func(c cri.Container) bool { return m.RunsEtcd(c) && !c.Created.Before(since) }
	for _, details := range m.exits.Collect(ctx, m.Runtime, isOwnEtcd) {
		if len(m.exits) > 2 {
			return fmt.Errorf("etcd cannot start; last lines:\n  %s", strings.Join(details.LastLines(3), "\n  "))
		}
	}
	return nil
}

// leave removes this node's member and then its data, which etcd has just shown to be only a copy.
// A voter that is not this host's stays.
func (m *membership) leave(ctx context.Context, step *ui.Step) error {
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
