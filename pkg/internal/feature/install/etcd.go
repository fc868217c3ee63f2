package install

import (
	"context"
	"os"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
)

// ExistingEtcdPod returns the static pod manifest for an etcd member that already has its data. If the data is
// missing, that etcd fails instead of starting an empty cluster.
func ExistingEtcdPod(cluster config.Cluster) ([]byte, error) {
	cluster.Etcd.ExtraArgs = slices.Concat(cluster.Etcd.ExtraArgs, []string{"--initial-cluster-state=existing"})
	return manifest.EtcdPod(cluster)
}

// RunsEtcd reports whether a container belongs to this node's etcd pod.
func (h Host) RunsEtcd(c cri.Container) bool { return c.PodName == "etcd-"+h.Settings.Name }

// EtcdMembers is the part of etcd.Client with which a node joins and leaves.
type EtcdMembers interface {
	Members(ctx context.Context) ([]etcd.Member, error)
	Healthy(ctx context.Context, member etcd.Member) bool
	AddLearner(ctx context.Context, address string) ([]etcd.Member, error)
	Promote(ctx context.Context, id uint64) error
	Remove(ctx context.Context, id uint64) error
}

// DialEtcd returns a client for the etcd members on the control-plane nodes that this node knows.
func (h Host) DialEtcd() (*etcd.Client, error) {
	servers, err := h.Node.ServersFile().Read()
	if err != nil {
		return nil, err
	}
	return etcd.Dial(h.Node, servers.Addresses...)
}

// LeaveEtcd removes this node's member from etcd, unless id is 0. Then, even if ctx ends, it stops the node's etcd
// and deletes its data. The caller must have checked that other members hold that data.
func (h Host) LeaveEtcd(ctx context.Context, client EtcdMembers, id uint64, warn func(string)) error {
	if id != 0 {
		if err := client.Remove(ctx, id); err != nil {
			return err
		}
	}
	if err := staticpod.Remove(h.Node.Path(nodestate.EtcdManifest), warn); err != nil {
		return err
	}
	if err := h.StopContainers(context.WithoutCancel(ctx), h.RunsEtcd); err != nil {
		return err
	}
	return os.RemoveAll(h.Node.Path(nodestate.EtcdMemberDir))
}
