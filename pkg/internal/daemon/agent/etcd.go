package agent

import (
	"context"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/defrag"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// etcdMaintainer checks this node's etcd member, and carries out what package defrag decides for it.
type etcdMaintainer struct {
	*agent
	disk         health.DiskCheck
	failingSince time.Time
	// compacted is the revision up to which this node last compacted the history.
	compacted      int64
	defragmentedAt time.Time
	// queue is the last one seen, and queueSince when it became so.
	queue      defrag.Queue
	queueSince time.Time
}

// sync runs the checks of etcd, and at most one action. It returns the time until its next run.
func (m *etcdMaintainer) sync(ctx context.Context) time.Duration {
	owned := []checks.Name{checks.Etcd, checks.EtcdSpace, checks.EtcdDisk, checks.EtcdLag}
	observed, found := health.Host{Node: m.node, Settings: m.settings}.ObserveEtcd(ctx)
	if !found {
		m.setChecks(owned, nil)
		return etcdChecksEvery
	}
	results := observed.Results()
	// An external etcd is maintained by its owner.
	if observed.External || observed.Err != nil || observed.Status.Leader == 0 {
		m.setChecks(owned, results)
		return untilNextChecks(results, etcdChecksEvery, &m.failingSince)
	}
	m.setChecks(owned, append(results, m.disk.Result(observed.Metrics), observed.CheckLag(ctx)))

	members, statuses := readMembers(ctx, observed)
	acted, err := m.maintain(ctx, observed, members, statuses)
	switch {
	case err != nil:
		m.log.Warn("could not maintain etcd", "error", err)
		return etcdChecksEvery
	case acted:
		return 0
	}
	return untilNextChecks(results, etcdChecksEvery, &m.failingSince)
}

// readMembers returns etcd's members, with the status of each that answers.
func readMembers(ctx context.Context, observed health.EtcdObservation) (members []etcd.Member, statuses map[uint64]etcd.Status) {
	members, err := observed.Client.KnownMembers(ctx)
	if err != nil {
		return nil, nil
	}
	own := observed.Status
	statuses = map[uint64]etcd.Status{own.ID: own}
	for _, member := range members {
		if member.ID == own.ID {
			continue
		}
		if status, err := observed.Client.StatusOf(ctx, member); err == nil {
			statuses[member.ID] = status
		}
	}
	return members, statuses
}

// maintain carries out the next action on this node's member, and reports whether there was one.
func (m *etcdMaintainer) maintain(
	ctx context.Context, observed health.EtcdObservation, members []etcd.Member, statuses map[uint64]etcd.Status,
) (acted bool, err error) {
	status := observed.Status
	i := slices.IndexFunc(members, func(member etcd.Member) bool { return member.ID == status.ID })
	disk, err := fsutil.VolumeOf(m.node.Path(nodestate.EtcdDataDir))
	if i < 0 || err != nil {
		return false, err
	}
	seen := defrag.Observation{
		Own: status.ID, Leader: status.Leader, Quota: observed.Quota(), NoSpace: status.NoSpace, Compacted: m.compacted == status.Revision,
		SinceDefragment: time.Since(m.defragmentedAt), DiskFree: int64(disk.Free), DiskSize: int64(disk.Size),
	}
	for _, member := range members {
		s, answers := statuses[member.ID]
		seen.Members = append(seen.Members, defrag.Member{ID: member.ID, Answers: answers, Size: s.Size, InUse: s.InUse})
	}
	if queue := seen.Queue(); !queue.Equal(m.queue) {
		m.queue, m.queueSince = queue, time.Now()
	}
	seen.UnchangedFor = time.Since(m.queueSince)
	action := defrag.Decide(seen)
	switch action {
	case defrag.Nothing:
		return false, nil
	case defrag.Compact:
		if err = observed.Client.Compact(ctx, members[i], status.Revision); err == nil {
			m.compacted = status.Revision
		}
	case defrag.Defragment:
		m.defragmentedAt = time.Now()
		err = observed.Client.Defragment(ctx, members[i])
	case defrag.Disarm:
		err = observed.Client.DisarmNoSpace(ctx, members[i])
	}
	if err == nil {
		m.log.Info("maintained etcd", "action", action, "size", ui.Size(status.Size), "inUse", ui.Size(status.InUse))
	}
	return true, err
}
