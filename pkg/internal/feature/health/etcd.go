package health

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/defrag"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// slowSync is etcd's heartbeat interval. A member whose syncs take that long on average loses elections.
	slowSync = 100 * time.Millisecond
	// minSyncs is how many syncs an average needs, so that one stall is no slow disk.
	minSyncs = 20
	// maxLag is how long a member may take to catch up. At twice as long, the API server that uses it stops being ready.
	maxLag = time.Second
)

// EtcdObservation is what a control-plane node has read of etcd.
type EtcdObservation struct {
	// Err is set if the node's member, or every member of an external etcd, does not answer.
	Err    error
	Status etcd.Status
	// Metrics are those of the node's own member. They are zero for an external etcd.
	Metrics  etcd.Metrics
	External bool
	// Client has reached the member.
	Client *etcd.Client
}

// ObserveEtcd reads the state of this node's member, or of the external etcd. It reports false on a node that uses no etcd of bootlet's.
func (h Host) ObserveEtcd(ctx context.Context) (o EtcdObservation, found bool) {
	cluster, err := h.Node.Cluster()
	switch {
	case err == nil && cluster.Etcd.External != nil:
		o.External = true
		o.Client, o.Err = etcd.DialExternal(h.Node, cluster.Etcd.External.Endpoints)
	case !h.Settings.Adopted() && h.Node.Has(nodestate.EtcdManifest):
		o.Client, o.Err = etcd.Dial(h.Node, etcd.LocalAddress)
	default:
		return o, false
	}
	if o.Err == nil {
		o.Status, o.Err = o.Client.Status(ctx)
	}
	if o.Err == nil && !o.External {
		o.Metrics, _ = etcd.ReadMetrics(ctx, etcd.MetricsURL) // the checks that need them are then unknown
	}
	return o, true
}

// Quota returns the size at which etcd stops taking writes, or 0 if that is unknown.
func (o EtcdObservation) Quota() int64 { return cmp.Or(o.Metrics.Quota, o.Status.Quota) }

// Results returns the results of the checks etcd and etcd-space.
func (o EtcdObservation) Results() checks.Results {
	member := o.Err
	switch {
	case o.Err != nil:
	case o.Status.Leader == 0:
		member = errors.New("the member has no leader")
	case o.Status.Corrupt:
		member = errors.New("etcd has raised its alarm CORRUPT")
	}
	return checks.Results{checks.Etcd.From(member), o.spaceResult()}
}

func (o EtcdObservation) spaceResult() checks.Result {
	s, quota := o.Status, o.Quota()
	switch {
	case s.NoSpace:
		return checks.EtcdSpace.Result(checks.Failing, "etcd has raised its alarm NOSPACE, and takes no writes")
	case o.Err != nil || quota <= 0:
		return checks.EtcdSpace.Result(checks.Unknown, "etcd does not tell its size or its quota")
	case s.Size*100 >= quota*defrag.WarnPercent:
		return checks.EtcdSpace.Result(checks.Warning, "the database has %d%% of its quota of %s", s.Size*100/quota, ui.Size(quota))
	}
	return checks.EtcdSpace.From(nil)
}

// DiskCheck judges a member's disk by its syncs since an earlier reading.
type DiskCheck struct {
	since etcd.Metrics
	slow  time.Duration
}

// Result returns the result of the check etcd-disk. It keeps the last result until there have been enough syncs for a new one.
func (d *DiskCheck) Result(now etcd.Metrics) checks.Result {
	switch syncs := now.Syncs - d.since.Syncs; {
	case now.Syncs == 0:
		return checks.EtcdDisk.Result(checks.Unknown, "the member's metrics cannot be read")
	case d.since.Syncs == 0 || now.Syncs < d.since.Syncs: // the first reading, or etcd has restarted
		d.since = now
	case syncs >= minSyncs:
		d.slow, d.since = (now.SyncTime-d.since.SyncTime)/time.Duration(syncs), now
	}
	if d.slow >= slowSync {
		return checks.EtcdDisk.Result(checks.Warning, "a sync to disk takes %s on average", d.slow.Round(slowSync/2))
	}
	return checks.EtcdDisk.From(nil)
}

// CheckLag runs the check etcd-lag on this node's member. It measures time, since a count of writes means little on
// a quiet cluster.
func (o EtcdObservation) CheckLag(ctx context.Context) checks.Result {
	ctx, cancel := context.WithTimeout(ctx, maxLag)
	defer cancel()
	if o.Client.WaitCaughtUp(ctx) != nil {
		return checks.EtcdLag.Result(checks.Warning, "the member takes more than %s to catch up with the leader", maxLag)
	}
	return checks.EtcdLag.From(nil)
}
