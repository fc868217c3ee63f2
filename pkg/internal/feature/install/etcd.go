package install

import (
	"context"
	"os"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
)

// ExistingEtcdPod is the static pod of a member that has its data. Without that it fails, rather than begin an empty cluster.
func ExistingEtcdPod(cluster config.Cluster) ([]byte, error) {
	cluster.Etcd.ExtraArgs = slices.Concat(cluster.Etcd.ExtraArgs, []string{"--initial-cluster-state=existing"})
	return manifest.EtcdPod(cluster)
}

// RunsEtcd reports whether a container is of this node's etcd member.
func (h Host) RunsEtcd(c cri.Container) bool { return c.PodName == "etcd-"+h.Settings.Name }

// RemoveEtcd ends this node's etcd and deletes its data, which the caller has found to be only a copy.
func (h Host) RemoveEtcd(ctx context.Context, warn func(string)) error {
	if err := staticpod.Remove(h.Node.Path(nodestate.EtcdManifest), warn); err != nil {
		return err
	}
	if err := h.StopContainers(ctx, h.RunsEtcd); err != nil {
		return err
	}
	return os.RemoveAll(h.Node.Path(nodestate.EtcdMemberDir))
}
